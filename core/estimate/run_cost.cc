#include "core/estimate/run_cost.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/base/numbers.h"

namespace meshplan {
namespace {

constexpr double kSecondsPerHour = 3600;
constexpr double kSecondsPerDay = 24 * kSecondsPerHour;

// A run that fails faster than it can restart never ends; this stands for "never".
constexpr double kLeastGoodput = 1e-6;

absl::Status CheckRunFigure(absl::string_view field, double value, double least, double most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return BadInput(
      field, absl::StrFormat("%g is out of range; give a value from %g to %g", value, least, most));
}

// Young's interval, the square root of 2 x checkpoint x MTBF, with Daly's higher-order terms.
double BestCheckpointInterval(double checkpoint_seconds, double mtbf_seconds) {
  const double ratio = checkpoint_seconds / (2 * mtbf_seconds);
  if (ratio >= 1) return mtbf_seconds;
  const double young = std::sqrt(2 * checkpoint_seconds * mtbf_seconds);
  return young * (1 + std::sqrt(ratio) / 3 + ratio / 9) - checkpoint_seconds;
}

// Failures also strike during checkpoints and restarts, hence the exponentials.
double Goodput(const Run& run, double interval_seconds, double mtbf_seconds) {
  const double expected_seconds =
      mtbf_seconds * std::exp(run.restart_seconds / mtbf_seconds) *
      std::expm1((interval_seconds + run.checkpoint_seconds) / mtbf_seconds);
  return std::clamp(interval_seconds / expected_seconds, kLeastGoodput, 1.0);
}

}  // namespace

absl::Status Validate(const Run& run) {
  RETURN_IF_ERROR(CheckRunFigure("run.tokens", run.tokens, 1, 1e18));
  RETURN_IF_ERROR(
      CheckRunFigure("run.price_per_gpu_hour", run.price_per_gpu_hour.value_or(0), 0, 1e9));
  RETURN_IF_ERROR(
      CheckRunFigure("run.checkpoint_seconds", run.checkpoint_seconds, 0, kSecondsPerDay));
  return CheckRunFigure("run.restart_seconds", run.restart_seconds, 0, kSecondsPerDay);
}

RunCost CostOfRun(const Run& run, const Cluster& cluster, const Pace& pace) {
  const double steps = std::ceil(run.tokens / pace.step_tokens);
  const double useful_seconds = steps * pace.step_seconds;
  RunCost cost = {.steps = static_cast<int64_t>(steps),
                  .goodput = 1,
                  .checkpoint_interval_seconds = useful_seconds};

  const int nodes = CeilDiv(pace.gpus, cluster.gpus_per_node);
  const double mtbf_seconds = 1000 * kSecondsPerDay / (cluster.failures_per_1000_node_days * nodes);
  if (std::isfinite(mtbf_seconds)) {
    cost.checkpoint_interval_seconds =
        std::clamp(BestCheckpointInterval(run.checkpoint_seconds, mtbf_seconds), pace.step_seconds,
                   useful_seconds);
    cost.goodput = Goodput(run, cost.checkpoint_interval_seconds, mtbf_seconds);
  }

  const double seconds = useful_seconds / cost.goodput;
  cost.days = seconds / kSecondsPerDay;
  cost.gpu_hours = seconds / kSecondsPerHour * pace.gpus;
  if (run.price_per_gpu_hour || cluster.price_per_gpu_hour > 0) {
    cost.cost = cost.gpu_hours * run.price_per_gpu_hour.value_or(cluster.price_per_gpu_hour);
  }
  return cost;
}

}  // namespace meshplan
