#pragma once

#include <span>
#include <vector>

#include "core/layout/layout.h"

namespace meshplan {

// All that the order of a pipeline's passes depends on.
struct PipelineShape {
  Schedule schedule = Schedule::kOneFOneB;
  int pp = 1;
  int vpp = 1;
  int microbatches = 1;
  int group_size = 1;

  auto operator<=>(const PipelineShape&) const = default;
};

// One micro-batch through one chunk.
struct ChunkTime {
  double forward_seconds = 0;
  double backward_seconds = 0;     // weight gradients included
  double weight_grad_seconds = 0;  // the part of that which a schedule may put off
};

inline double BothPasses(const ChunkTime& time) {
  return time.forward_seconds + time.backward_seconds;
}

struct ChunkMemory {
  double kept_bytes = 0;  // from the forward pass until the backward pass ends
  // On top of all that is kept, this micro-batch's included, at the worst moment of each pass.
  double forward_transient_bytes = 0;
  double backward_transient_bytes = 0;
};

// The moment at which a rank's kept and transient bytes are highest.
struct PeakMoment {
  std::vector<int> in_flight;  // micro-batches kept, by chunk of the whole pipeline
  int chunk = 0;               // whose pass is running
  bool backward = false;
};

enum class PassKind { kForward, kBackward, kWeightGrad };

struct TimedPass {
  int rank = 0;
  int chunk = 0;
  int microbatch = 0;
  PassKind kind = PassKind::kForward;
  double start_seconds = 0;
  double end_seconds = 0;
};

// One step of a pipeline, replayed for any costs; free to construct and copy. Spans have one entry
// for each of the pp x vpp chunks. `send_seconds` is the delay from the end of a pass until the
// neighbouring rank can use its result; it keeps neither rank busy.
class Pipeline {
 public:
  explicit Pipeline(const PipelineShape& shape);

  // Fill, work and drain of the rank where they are longest. Never above Seconds(), and never
  // lower for higher costs. Takes time in proportion to the chunks.
  double LowerBoundSeconds(std::span<const ChunkTime> chunks, double send_seconds) const;

  // From the first forward pass to the end of the last backward pass. A long step is
  // extrapolated from two short ones.
  double Seconds(std::span<const ChunkTime> chunks, double send_seconds) const;

  // The most kept and transient bytes that `rank` ever holds, and when. Takes time in proportion
  // to vpp.
  double PeakBytes(int rank, std::span<const ChunkMemory> chunks) const;
  PeakMoment Peak(int rank, std::span<const ChunkMemory> chunks) const;

  // Every pass of a step, which is cut to a few times pp micro-batches if it is longer.
  std::vector<TimedPass> Timeline(std::span<const ChunkTime> chunks, double send_seconds) const;

 private:
  PipelineShape shape_;
};

}  // namespace meshplan
