#pragma once

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/estimate/unit_cost.h"
#include "core/search/sketch.h"
#include "core/search/space.h"

namespace meshplan {

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();

inline ChunkTime QuickerPasses(const ChunkTime& a, const ChunkTime& b) {
  return {std::min(a.forward_seconds, b.forward_seconds),
          std::min(a.backward_seconds, b.backward_seconds)};
}

// The time of each part of the model on one GPU, by which splits are balanced.
PartCosts UnshardedCosts(const Pool& pool);

// What is worked out once for a pool, when first needed, and shared by all its counts, meshes and
// threads.
class SharedCosts {
 public:
  // One thread's use of a sharding's costs.
  struct Lease {
    ShardingCosts* costs = nullptr;
    std::unique_lock<std::mutex> lock;
    std::unique_ptr<ShardingCosts> spare;
  };

  explicit SharedCosts(const PoolSpace& space);

  Lease Borrow(int sharding, int gpus) const;

  // A floor on a mesh's time a sample, from its sharding's passes alone: far cheaper than the
  // mesh's own costs, and enough to rule out most meshes.
  double LeastSampleSeconds(const Mesh& mesh, int gpus,
                            const std::deque<PipelineSketch>& pipelines) const;

  // One for each of PoolSpace::Pipelines(pp).
  const std::deque<PipelineSketch>& Sketches(int pp) const;

  const PoolSpace& space() const { return space_; }
  const Units& units() const { return units_; }
  const std::vector<Use>& model_uses() const { return model_uses_; }

 private:
  struct Slot {
    std::once_flag made;
    std::unique_ptr<ShardingCosts> costs;
    std::mutex in_use;
    // Under whichever overlap is best: one micro-batch through the model, and the quickest layer.
    double model_seconds = 0;
    ChunkTime layer;
  };

  void SetLeastTimes(Slot& slot) const;
  Slot& SlotOf(int sharding, int gpus) const;
  std::unique_ptr<ShardingCosts> Make(int sharding, int gpus, const ShardingCosts* sibling) const;

  const PoolSpace& space_;
  Units units_;
  std::vector<Use> model_uses_;
  std::vector<int> first_siblings_;  // by sharding: the first that differs in EP and ETP alone
  mutable std::vector<Slot> slots_;  // by sharding, within one node and beyond it

  mutable std::mutex mutex_;
  mutable std::map<int, std::deque<PipelineSketch>> sketches_by_pp_;
};

}  // namespace meshplan
