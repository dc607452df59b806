#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "core/estimate/pipeline.h"

// The order in which each schedule runs its passes. A schedule is only an order: the replay and
// the count of micro-batches in flight work from it.
namespace meshplan {

struct OrderedPass {
  int rank = 0;
  int chunk = 0;
  int microbatch = 0;
  PassKind kind = PassKind::kForward;
  bool defers_weight_grads = false;  // of a backward pass: a kWeightGrad pass follows
};

// The chunk that `rank` holds in the pipeline's `round`-th trip over the ranks.
inline int ChunkOfRank(const PipelineShape& shape, int rank, int round) {
  const bool returning = shape.schedule == Schedule::kDualPipe && round == 1;
  return round * shape.pp + (returning ? shape.pp - 1 - rank : rank);
}

// Under 1F1B, the forward passes that `rank` runs before it alternates forward and backward.
inline int64_t WarmupPasses(const PipelineShape& shape, int rank) {
  const int64_t later_ranks = shape.pp - 1 - rank;
  return shape.vpp == 1 ? later_ranks : 2 * later_ranks + int64_t{shape.vpp - 1} * shape.group_size;
}

// ZB-H1 is 1F1B with rank r's weight gradients r backward passes late.
inline int WeightGradLag(const PipelineShape& shape, int rank) {
  return shape.schedule == Schedule::kZeroBubble ? rank : 0;
}

// Under 1F1B, all ranks take their forward passes in the same sequence of turns, and their backward
// passes in that sequence with the chunks reversed.
struct Turn {
  int microbatch = 0;   // past the last, if the turn only pads a group to pp
  int first_chunk = 0;  // the chunk of rank 0
};
std::vector<Turn> OneFOneBTurns(const PipelineShape& shape);

// The passes of one rank under DualPipe, and those of all ranks in an order that can run.
std::vector<OrderedPass> DualPipeOrder(const PipelineShape& shape, int rank);
std::vector<OrderedPass> DualPipeOrder(const PipelineShape& shape);

template <PassKind kKind>
using Kind = std::integral_constant<PassKind, kKind>;

// Rank r takes forward turn t at tick t + r, and backward turn t its warm-up later. Each input is
// then made at an earlier tick, or earlier in the loop below, so no sort is needed.
template <class Visit>
void ForEachOneFOneBPass(const PipelineShape shape, const Visit visit) {
  const std::vector<Turn> turns = OneFOneBTurns(shape);
  const int64_t turn_count = std::ssize(turns);
  const int last_rank = shape.pp - 1;
  const int last_first_chunk = (shape.vpp - 1) * shape.pp;
  const bool defers = shape.schedule == Schedule::kZeroBubble;

  // One tick's passes of one kind. From rank 0's turn on, each rank's differs by `slope`: -1, 0
  // or 1.
  const auto sweep = [&](auto kind, int64_t first_turn, int slope) {
    const int64_t below = slope < 0 ? first_turn - turn_count + 1 : -first_turn;
    const int64_t above = slope < 0 ? first_turn : turn_count - 1 - first_turn;
    if (slope == 0 && (below > 0 || above < 0)) return;
    const int64_t low = slope == 0 ? 0 : std::max<int64_t>(below, 0);
    const int64_t high = slope == 0 ? last_rank : std::min<int64_t>(above, last_rank);
    for (int64_t rank = high; rank >= low; --rank) {
      const auto [microbatch, first_chunk] = turns[first_turn + slope * rank];
      if (microbatch >= shape.microbatches) continue;
      const int chunk = kind == PassKind::kForward ? first_chunk : last_first_chunk - first_chunk;
      visit(OrderedPass{static_cast<int>(rank), chunk + static_cast<int>(rank), microbatch, kind,
                        defers});
    }
  };

  const int64_t warmup = WarmupPasses(shape, 0);
  const int backward_slope = static_cast<int>(warmup - WarmupPasses(shape, 1)) - 1;
  for (int64_t tick = 0; tick < turn_count + warmup + WeightGradLag(shape, last_rank); ++tick) {
    sweep(Kind<PassKind::kForward>(), tick, -1);
    sweep(Kind<PassKind::kBackward>(), tick - warmup, backward_slope);
    if (defers)
      sweep(Kind<PassKind::kWeightGrad>(), tick - warmup, backward_slope - WeightGradLag(shape, 1));
  }
}

// Visits every pass of a step: each rank's in its order, and each after the pass that feeds it.
template <class Visit>
void ForEachPass(const PipelineShape& shape, Visit visit) {
  if (shape.schedule != Schedule::kDualPipe) return ForEachOneFOneBPass(shape, visit);
  for (const OrderedPass& pass : DualPipeOrder(shape)) visit(pass);
}

}  // namespace meshplan
