#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/estimate/unit_cost.h"
#include "core/search/sketch.h"
#include "core/search/space.h"

namespace meshplan {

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
  };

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
