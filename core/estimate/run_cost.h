#pragma once

#include <cstdint>
#include <optional>

#include "core/base/status.h"
#include "core/cluster/cluster.h"

// proto/meshplan/v1/{job,plan}.proto document the fields of the same names.
namespace meshplan {

struct Run {
  double tokens = 0;
  std::optional<double> price_per_gpu_hour;  // none: the cluster's, if it has one
  double checkpoint_seconds = 60;
  double restart_seconds = 900;
};

// How fast a plan trains, and on how much hardware.
struct Pace {
  int gpus = 0;
  double step_tokens = 0;
  double step_seconds = 0;
};

struct RunCost {
  int64_t steps = 0;
  double days = 0;
  double gpu_hours = 0;
  std::optional<double> cost;
  double goodput = 0;
  double checkpoint_interval_seconds = 0;
};

// Refuses figures that are not finite or out of range.
absl::Status Validate(const Run& run);

// The expected cost when nodes fail independently at the cluster's rate, each failure loses the
// work since the last checkpoint, and checkpoints are as frequent as is best. Always finite.
RunCost CostOfRun(const Run& run, const Cluster& cluster, const Pace& pace);

}  // namespace meshplan
