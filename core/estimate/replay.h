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
  // A micro-batch's passes form a chain, so its latest pass is the input of its next.
  struct Latest {
    double end_seconds = 0;
    int rank = 0;
  };
  std::vector<Latest> latest(shape.microbatches);
  std::vector<double> free_seconds(shape.pp);

  ForEachPass(shape, [&](const OrderedPass& pass) {
    const ChunkTime& chunk = chunks[pass.chunk];
    double start = free_seconds[pass.rank];
    double end = start + chunk.weight_grad_seconds;
    if (pass.kind != PassKind::kWeightGrad) {
      Latest& input = latest[pass.microbatch];
      const double deferred = pass.defers_weight_grads ? chunk.weight_grad_seconds : 0;
      start = std::max(start, input.end_seconds + (input.rank == pass.rank ? 0 : send_seconds));
      end = start + (pass.kind == PassKind::kForward ? chunk.forward_seconds
                                                     : chunk.backward_seconds - deferred);
      input = {end, pass.rank};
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
