#include "core/estimate/run_cost.h"

#include <gtest/gtest.h>

#include <cmath>

namespace meshplan {
namespace {

Cluster FailingAt(double failures_per_1000_node_days) {
  return {.gpus_per_node = 8, .failures_per_1000_node_days = failures_per_1000_node_days};
}

TEST(RunCost, WithoutFailuresIsStepsTimesStepTime) {
  const RunCost cost = CostOfRun({.tokens = 8639.5e6, .price_per_gpu_hour = 2}, FailingAt(0),
                                 {.gpus = 64, .step_tokens = 1e6, .step_seconds = 10});
  EXPECT_EQ(cost.steps, 8640);
  EXPECT_DOUBLE_EQ(cost.days, 1);
  EXPECT_DOUBLE_EQ(cost.gpu_hours, 64 * 24);
  EXPECT_EQ(cost.cost, 2 * 64 * 24);
  EXPECT_EQ(cost.goodput, 1);
}

// 16,384 GPUs at this rate fail every 3.08 hours, for which Young's interval is 1,154 s.
TEST(RunCost, CheckpointsNearYoungsIntervalAndLosesWhatFirstOrderTheorySays) {
  const RunCost cost = CostOfRun({.tokens = 15e12}, FailingAt(3.8),
                                 {.gpus = 16384, .step_tokens = 16e6, .step_seconds = 6});
  EXPECT_NEAR(cost.checkpoint_interval_seconds, 1154, 50);
  EXPECT_NEAR(1 / cost.goodput, 1 + 60 / 1154.0 + (1154 / 2.0 + 900) / 11102, 0.025);
  EXPECT_FALSE(cost.cost.has_value());
}

TEST(RunCost, StaysFiniteWhenFailuresOutpaceRestarts) {
  const RunCost cost = CostOfRun({.tokens = 1e18, .restart_seconds = 86400}, FailingAt(1000),
                                 {.gpus = 1 << 20, .step_tokens = 1, .step_seconds = 1});
  EXPECT_TRUE(std::isfinite(cost.gpu_hours));
  EXPECT_LT(cost.goodput, 1e-3);
}

TEST(RunCost, RefusesFiguresOutOfRange) {
  using meshplan::Run;  // testing::Test has a Run too
  EXPECT_TRUE(Validate(Run{.tokens = 1}).ok());
  EXPECT_EQ(FieldOf(Validate(Run{.tokens = NAN})), "run.tokens");
  EXPECT_EQ(FieldOf(Validate(Run{.tokens = 1, .restart_seconds = -1})), "run.restart_seconds");
}

}  // namespace
}  // namespace meshplan
