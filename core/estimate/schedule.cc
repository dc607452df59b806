#include "core/estimate/schedule.h"

#include <algorithm>
#include <array>
#include <queue>
#include <utility>

namespace meshplan {
namespace {

// Writes one rank's DualPipe order. The rank holds a chunk on each leg of the V.
class DualPipeWriter {
 public:
  enum Leg { kOut, kBack };

  DualPipeWriter(const PipelineShape& shape, int rank) : shape_(shape), rank_(rank) {}

  void Forward(Leg leg) { Add({rank_, Chunk(leg), forwards_[leg]++, PassKind::kForward}); }

  void Backward(Leg leg, bool defer = false) {
    const int microbatch = backwards_[leg]++;
    Add({rank_, Chunk(leg), microbatch, PassKind::kBackward, defer});
    if (defer) deferred_.push({rank_, Chunk(leg), microbatch, PassKind::kWeightGrad});
  }

  void WeightGrad() {
    Add(deferred_.front());
    deferred_.pop();
  }

  std::vector<OrderedPass> Finish() && {
    while (!deferred_.empty()) WeightGrad();
    return std::move(order_);
  }

 private:
  int Chunk(Leg leg) const { return ChunkOfRank(shape_, rank_, leg); }

  // The order needs 2 pp micro-batches; a shorter step leaves gaps in it.
  void Add(const OrderedPass& pass) {
    if (pass.microbatch < shape_.microbatches) order_.push_back(pass);
  }

  const PipelineShape& shape_;
  int rank_;
  std::array<int, 2> forwards_ = {};
  std::array<int, 2> backwards_ = {};
  std::queue<OrderedPass> deferred_;
  std::vector<OrderedPass> order_;
};

}  // namespace

std::vector<Turn> OneFOneBTurns(const PipelineShape& shape) {
  std::vector<Turn> turns;
  turns.reserve(static_cast<size_t>(shape.microbatches + shape.pp) * shape.vpp);
  // A group must take pp turns, or it would be due on rank 0 again before it has left the last.
  const int shortest_group = shape.vpp == 1 ? 1 : shape.pp;
  for (int first = 0; first < shape.microbatches; first += shape.group_size) {
    const int group = std::clamp(shape.microbatches - first, shortest_group, shape.group_size);
    for (int round = 0; round < shape.vpp; ++round) {
      for (int i = 0; i < group; ++i) turns.push_back({first + i, round * shape.pp});
    }
  }
  return turns;
}

std::vector<OrderedPass> DualPipeOrder(const PipelineShape& shape, int rank) {
  using enum DualPipeWriter::Leg;
  DualPipeWriter order(shape, rank);
  const int later_ranks = shape.pp - 1 - rank;
  const int steady_rounds = std::max(shape.microbatches - 2 * shape.pp, 0) + rank + 1;

  // Fill: forward passes, until the first micro-batch is back.
  for (int i = 0; i < 2 * later_ranks; ++i) order.Forward(kOut);
  for (int i = 0; i <= rank; ++i) {
    order.Forward(kOut);
    order.Forward(kBack);
  }
  for (int i = 0; i < later_ranks; ++i) {
    order.Backward(kBack, /*defer=*/true);
    order.WeightGrad();
    order.Forward(kBack);
  }
  // Steady: each leg's forward pass is paired with the other's backward pass.
  for (int i = 0; i < steady_rounds + later_ranks; ++i) {
    if (i < steady_rounds) order.Forward(kOut);
    order.Backward(kBack);
    order.Forward(kBack);
    order.Backward(kOut);
  }
  // Drain: weight gradients are put off, to fill the waits.
  for (int i = 0; i < 2 * (rank + 1); ++i) order.Backward(i % 2 == 0 ? kBack : kOut, i > rank);
  for (int i = 0; i < later_ranks; ++i) {
    order.WeightGrad();
    order.Backward(kOut, /*defer=*/true);
  }
  return std::move(order).Finish();
}

std::vector<OrderedPass> DualPipeOrder(const PipelineShape& shape) {
  std::vector<std::vector<OrderedPass>> orders;
  size_t total = 0;
  for (int rank = 0; rank < shape.pp; ++rank) {
    total += orders.emplace_back(DualPipeOrder(shape, rank)).size();
  }

  // A micro-batch goes forward through all chunks and then back; `hops` says how far it has come.
  std::vector<int> hops(shape.microbatches);
  const auto advance = [&](const OrderedPass& pass) {
    if (pass.kind == PassKind::kWeightGrad) return true;
    const int hop = pass.kind == PassKind::kForward ? pass.chunk : 4 * shape.pp - 1 - pass.chunk;
    if (hops[pass.microbatch] != hop) return false;
    ++hops[pass.microbatch];
    return true;
  };

  std::vector<OrderedPass> merged;
  merged.reserve(total);
  std::vector<size_t> next(shape.pp);
  while (merged.size() < total) {
    for (int rank = 0; rank < shape.pp; ++rank) {
      while (next[rank] < orders[rank].size() && advance(orders[rank][next[rank]])) {
        merged.push_back(orders[rank][next[rank]++]);
      }
    }
  }
  return merged;
}

}  // namespace meshplan
