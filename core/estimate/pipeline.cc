#include "core/estimate/pipeline.h"

#include <algorithm>
#include <cstdint>

#include "core/base/numbers.h"
#include "core/estimate/replay.h"
#include "core/estimate/schedule.h"

namespace meshplan {
namespace {

// Past this, which only enormous micro-batch groups reach, the closed form stands in for a replay.
constexpr int64_t kMostReplayedPasses = int64_t{1} << 26;
constexpr int kMostTimelinePasses = 1 << 16;

// The micro-batches after which the order repeats, in a number that evens out short cycles.
int ReplayPeriod(const PipelineShape& shape) { return RoundUp(8, shape.group_size); }

PipelineShape WithMicrobatches(PipelineShape shape, int microbatches) {
  shape.microbatches = microbatches;
  shape.group_size = std::max(shape.pp, std::min(shape.group_size, microbatches));
  return shape;
}

}  // namespace

Pipeline::Pipeline(const PipelineShape& shape) : shape_(shape) {
  // Shapes that the rules refuse still get the nearest order that can run.
  if (shape_.vpp != 2 && shape_.schedule == Schedule::kDualPipe) {
    shape_.schedule = Schedule::kZeroBubble;
  }
  if (shape_.vpp == 1 || shape_.schedule == Schedule::kDualPipe) shape_.group_size = shape_.pp;
  shape_ = WithMicrobatches(shape_, std::max(shape_.microbatches, 1));
}

double Pipeline::LowerBoundSeconds(std::span<const ChunkTime> chunks, double send_seconds) const {
  const bool defers = shape_.schedule != Schedule::kOneFOneB;
  double bound = 0;
  double fill = 0;
  double drain = 0;
  for (int rank = 0; rank < shape_.pp; ++rank) {
    double work = 0;
    for (int round = 0; round < shape_.vpp; ++round) {
      const ChunkTime& chunk = chunks[ChunkOfRank(shape_, rank, round)];
      work += chunk.forward_seconds + chunk.backward_seconds;
    }
    bound = std::max(bound, fill + work * shape_.microbatches + drain);
    fill += chunks[rank].forward_seconds + send_seconds;
    // Deferred weight gradients may fill the whole drain.
    if (!defers) drain += chunks[rank].backward_seconds + send_seconds;
  }
  return bound;
}

double Pipeline::Seconds(std::span<const ChunkTime> chunks, double send_seconds) const {
  const double bound = LowerBoundSeconds(chunks, send_seconds);
  const int period = ReplayPeriod(shape_);
  const int shorter = 2 * period + shape_.microbatches % period;
  const int longer = shorter + period;
  const int64_t replayed = std::min(shape_.microbatches, shorter + longer);
  if (shape_.pp == 1 || 2 * replayed * std::ssize(chunks) > kMostReplayedPasses) return bound;
  if (replayed == shape_.microbatches) return std::max(bound, Replay(shape_, chunks, send_seconds));

  const double shorter_seconds = Replay(WithMicrobatches(shape_, shorter), chunks, send_seconds);
  const double longer_seconds = Replay(WithMicrobatches(shape_, longer), chunks, send_seconds);
  const int further_periods = (shape_.microbatches - longer) / period;
  return std::max(bound, longer_seconds + further_periods * (longer_seconds - shorter_seconds));
}

std::vector<TimedPass> Pipeline::Timeline(std::span<const ChunkTime> chunks,
                                          double send_seconds) const {
  const int most_microbatches = kMostTimelinePasses / (2 * static_cast<int>(chunks.size()));
  const int microbatches =
      std::min({shape_.microbatches, 3 * ReplayPeriod(shape_), std::max(most_microbatches, 1)});
  std::vector<TimedPass> timeline;
  Replay(WithMicrobatches(shape_, microbatches), chunks, send_seconds,
         [&](const OrderedPass& pass, double start, double end) {
           timeline.push_back({pass.rank, pass.chunk, pass.microbatch, pass.kind, start, end});
         });
  return timeline;
}

}  // namespace meshplan
