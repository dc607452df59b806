#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/estimate/estimate.h"

// proto/meshplan/v1/search.proto documents the fields of the same names.
namespace meshplan {

enum class View { kShortlist, kFront, kPerCount };
enum class Objective { kSpeed, kCost, kHeadroom };

// The choices for each dimension; an empty list means its default.
struct Space {
  std::vector<int> tp, pp, vpp, cp, ep, etp, micro_batch_size, zero_stage;
  std::vector<int> shard_replicas, cp_all_to_all;
  std::vector<Recompute> recompute;
  std::vector<Schedule> schedule;
  std::vector<Offload> offload;
  std::optional<bool> sequence_parallel;
  bool try_offload = false;
  bool try_hybrid_sharding = false;
};

// A job's defaults depend on the hardware, so each pool has its own; they share model and batch.
struct Pool {
  Job job;
  Cluster cluster;
  std::vector<int> gpu_counts;  // ascending
  int64_t budget_bytes = 0;
};

struct SearchProblem {
  std::vector<Pool> pools;
  Space space;
  View view = View::kShortlist;
  Objective objective = Objective::kSpeed;
  double max_slowdown = 0.25;
  double batch_tolerance = 0;
  bool exhaustive = false;
  bool find_nearest_miss = true;  // when nothing fits
};

struct SearchProgress {
  double fraction_done = 0;
  int64_t evaluated = 0;
  double best_step_seconds = 0;
};

// Both may be called from any thread, and may be empty.
struct SearchHooks {
  std::function<bool()> should_stop;
  std::function<void(const SearchProgress&)> on_progress;
  int max_threads = 0;  // 0: all
};

struct Plan {
  int pool = 0;
  int global_batch_size = 0;
  Layout layout;
  Estimate estimate;
  int pareto_rank = 0;
};

enum class CountOutcome { kFits, kTooBig, kNoLegalLayout, kNotSearched };

struct CountResult {
  int pool = 0;
  int gpus = 0;
  CountOutcome outcome = CountOutcome::kNotSearched;
  std::string reason;
  std::optional<Plan> fastest;
  std::optional<int> plan_index;
  double efficiency = 0;
};

struct NearestMiss {
  Plan plan;
  std::optional<Plan> with_more_gpus;
};

struct SearchResult {
  std::vector<Plan> plans;
  std::vector<CountResult> counts;
  std::optional<NearestMiss> nearest_miss;
  int64_t space = 0;
  int64_t evaluated = 0;
  bool complete = true;
};

// Deterministic, whatever the thread count. Fails if the pins are out of range, or if no layout at
// all is legal; the error then names the rule in the way.
absl::StatusOr<SearchResult> Search(const SearchProblem& problem, const SearchHooks& hooks = {});

}  // namespace meshplan
