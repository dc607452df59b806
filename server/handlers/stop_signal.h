#pragma once

#include <algorithm>
#include <atomic>
#include <limits>

#include "server/handlers/handlers.h"
#include "server/handlers/stopwatch.h"

namespace meshplan::server {

// Lets one caller through in each interval, whatever their threads.
class Throttle {
 public:
  Throttle(double first_seconds, double interval_seconds)
      : next_seconds_(first_seconds), interval_seconds_(interval_seconds) {}

  bool Due(double now_seconds) {
    double next = next_seconds_.load(std::memory_order_relaxed);
    return now_seconds >= next &&
           next_seconds_.compare_exchange_strong(next, now_seconds + interval_seconds_);
  }

 private:
  std::atomic<double> next_seconds_;
  double interval_seconds_;
};

// Whether long work should end. Cheap enough for inner loops, since the caller's hook, which may
// cost a system call, is asked once a millisecond.
class StopSignal {
 public:
  explicit StopSignal(const CallOptions& options,
                      double limit_seconds = std::numeric_limits<double>::infinity())
      : options_(options), limit_seconds_(std::min(limit_seconds, options.max_seconds)) {}

  bool operator()() {
    if (stopped_) return true;
    const double now = seconds();
    if (now >= limit_seconds_ ||
        (options_.should_stop && polls_.Due(now) && options_.should_stop())) {
      stopped_ = true;
    }
    return stopped_;
  }

  double seconds() const { return stopwatch_.seconds(); }

 private:
  const CallOptions& options_;
  double limit_seconds_;
  Stopwatch stopwatch_;
  Throttle polls_{0, 1e-3};
  std::atomic<bool> stopped_ = false;
};

}  // namespace meshplan::server
