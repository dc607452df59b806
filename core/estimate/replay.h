#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "core/estimate/schedule.h"

namespace meshplan {

// Runs every pass of a step as soon as its rank is free and its input has arrived, tells
// `record(pass, start_seconds, end_seconds)`, and returns when the last one ends.
template <class Record>
double Replay(const PipelineShape& shape, std::span<const ChunkTime> chunks, double send_seconds,
              Record record) {
  std::vector<double> seconds(shape.microbatches + shape.pp + chunks.size() + 1);
  // A micro-batch's passes form a chain, so its latest pass is the input of its next.
  const std::span arrival_seconds = std::span(seconds).first(shape.microbatches);
  const std::span free_seconds = std::span(seconds).subspan(shape.microbatches, shape.pp);
  // The delay between each chunk and the one before, which is none on the same rank.
  const std::span hop_seconds = std::span(seconds).last(chunks.size() + 1);
  if (shape.pp > 1) std::ranges::fill(hop_seconds.first(chunks.size()), send_seconds);
  if (shape.schedule == Schedule::kDualPipe) hop_seconds[shape.pp] = 0;

  // By value, so that the inner loop keeps the spans in registers.
  ForEachPass(shape, [=](const OrderedPass& pass) {
    const ChunkTime& chunk = chunks[pass.chunk];
    double start = free_seconds[pass.rank];
    double end = start + chunk.weight_grad_seconds;
    if (pass.kind != PassKind::kWeightGrad) {
      const bool forward = pass.kind == PassKind::kForward;
      const double deferred = pass.defers_weight_grads ? chunk.weight_grad_seconds : 0;
      start = std::max(start, arrival_seconds[pass.microbatch]);
      end = start + (forward ? chunk.forward_seconds : chunk.backward_seconds - deferred);
      arrival_seconds[pass.microbatch] = end + hop_seconds[pass.chunk + (forward ? 1 : 0)];
    }
    free_seconds[pass.rank] = end;
    record(pass, start, end);
  });
  return *std::ranges::max_element(free_seconds);
}

inline double Replay(const PipelineShape& shape, std::span<const ChunkTime> chunks,
                     double send_seconds) {
  return Replay(shape, chunks, send_seconds, [](const OrderedPass&, double, double) {});
}

}  // namespace meshplan
