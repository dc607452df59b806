// The micro-batches that a rank has in flight, and the peak of their memory.

#include <algorithm>
#include <cstdint>

#include "core/estimate/pipeline.h"
#include "core/estimate/schedule.h"

namespace meshplan {
namespace {

constexpr int kNoChunk = -1;

// Part of a rank's order, run-length encoded: `repeats` times, a forward pass and then a backward
// pass, either of which may be absent.
struct Stretch {
  int forward_chunk = kNoChunk;
  int backward_chunk = kNoChunk;
  int repeats = 1;
  bool frees = true;  // the backward pass leaves no weight gradients for later
};

// Walks the turns of OneFOneBTurns a group at a time.
class TurnCursor {
 public:
  explicit TurnCursor(const PipelineShape& shape)
      : shape_(shape), waiting_(shape.microbatches), group_(NextGroup()), left_(group_) {}

  int round() const { return round_; }
  int left_in_round() const { return left_; }  // 0 at the end

  void Advance(int turns) {
    left_ -= turns;
    if (left_ > 0) return;
    if (++round_ == shape_.vpp) {
      round_ = 0;
      waiting_ -= group_;
      group_ = NextGroup();
    }
    left_ = group_;
  }

 private:
  int NextGroup() const { return std::min(shape_.group_size, waiting_); }

  const PipelineShape& shape_;
  int waiting_;
  int group_;
  int left_;
  int round_ = 0;
};

// A micro-batch stays until its weight gradients are done, so their lag is a longer warm-up.
template <class Visit>
void ForEachOneFOneBStretch(const PipelineShape& shape, int rank, Visit& visit) {
  TurnCursor forward(shape);
  TurnCursor backward(shape);
  int64_t warmup = WarmupPasses(shape, rank) + WeightGradLag(shape, rank);
  while (warmup > 0 && forward.left_in_round() > 0) {
    const int repeats = static_cast<int>(std::min<int64_t>(warmup, forward.left_in_round()));
    visit(Stretch{forward.round() * shape.pp + rank, kNoChunk, repeats});
    forward.Advance(repeats);
    warmup -= repeats;
  }
  while (backward.left_in_round() > 0) {
    Stretch stretch = {kNoChunk, (shape.vpp - 1 - backward.round()) * shape.pp + rank,
                       backward.left_in_round()};
    if (forward.left_in_round() > 0) {
      stretch.forward_chunk = forward.round() * shape.pp + rank;
      stretch.repeats = std::min(stretch.repeats, forward.left_in_round());
      forward.Advance(stretch.repeats);
    }
    backward.Advance(stretch.repeats);
    visit(stretch);
  }
}

template <class Visit>
void ForEachStretch(PipelineShape shape, int rank, Visit visit) {
  // Further groups only repeat what the first three have shown.
  shape.microbatches =
      std::min(shape.microbatches, 3 * shape.group_size + shape.microbatches % shape.group_size);
  if (shape.schedule != Schedule::kDualPipe) return ForEachOneFOneBStretch(shape, rank, visit);
  for (const OrderedPass& pass : DualPipeOrder(shape, rank)) {
    visit(pass.kind == PassKind::kForward
              ? Stretch{.forward_chunk = pass.chunk}
              : Stretch{.backward_chunk = pass.chunk, .frees = !pass.defers_weight_grads});
  }
}

// The highest point of one stretch.
struct Crest {
  double bytes = 0;
  int repeats_before = 0;
  bool backward = false;
};

// Adds a stretch to `kept_bytes`. They change at a steady rate, so its crest is at one end.
inline Crest Climb(const Stretch& stretch, std::span<const ChunkMemory> chunks,
                   double& kept_bytes) {
  constexpr ChunkMemory kNothing;
  const bool has_forward = stretch.forward_chunk != kNoChunk;
  const bool has_backward = stretch.backward_chunk != kNoChunk;
  const ChunkMemory& forward = has_forward ? chunks[stretch.forward_chunk] : kNothing;
  const ChunkMemory& backward = has_backward ? chunks[stretch.backward_chunk] : kNothing;
  const double gain = forward.kept_bytes - (stretch.frees ? backward.kept_bytes : 0);
  const int repeats_before = gain > 0 ? stretch.repeats - 1 : 0;
  const double bytes = kept_bytes + repeats_before * gain + forward.kept_bytes +
                       std::max(forward.forward_transient_bytes, backward.backward_transient_bytes);
  kept_bytes += stretch.repeats * gain;
  return {bytes, repeats_before,
          has_backward && backward.backward_transient_bytes >= forward.forward_transient_bytes};
}

void CountInFlight(const Stretch& stretch, int repeats, std::vector<int>& in_flight) {
  if (stretch.forward_chunk != kNoChunk) in_flight[stretch.forward_chunk] += repeats;
  if (stretch.backward_chunk != kNoChunk && stretch.frees) {
    in_flight[stretch.backward_chunk] -= repeats;
  }
}

}  // namespace

double Pipeline::PeakBytes(int rank, std::span<const ChunkMemory> chunks) const {
  double kept_bytes = 0;
  double peak_bytes = 0;
  ForEachStretch(shape_, rank, [&](const Stretch& stretch) {
    peak_bytes = std::max(peak_bytes, Climb(stretch, chunks, kept_bytes).bytes);
  });
  return peak_bytes;
}

PeakMoment Pipeline::Peak(int rank, std::span<const ChunkMemory> chunks) const {
  double kept_bytes = 0;
  double peak_bytes = -1;
  std::vector<int> in_flight(chunks.size());
  PeakMoment peak;
  ForEachStretch(shape_, rank, [&](const Stretch& stretch) {
    const Crest crest = Climb(stretch, chunks, kept_bytes);
    if (crest.bytes > peak_bytes) {
      peak_bytes = crest.bytes;
      peak.in_flight = in_flight;
      peak.chunk = crest.backward ? stretch.backward_chunk : stretch.forward_chunk;
      peak.backward = crest.backward;
      CountInFlight(stretch, crest.repeats_before, peak.in_flight);
      if (stretch.forward_chunk != kNoChunk) ++peak.in_flight[stretch.forward_chunk];
    }
    CountInFlight(stretch, stretch.repeats, in_flight);
  });
  return peak;
}

}  // namespace meshplan
