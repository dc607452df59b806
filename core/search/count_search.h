#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/search/effort.h"
#include "core/search/findings.h"
#include "core/search/shared_costs.h"
#include "core/search/space.h"

namespace meshplan {

// What the searches of one pool's GPU counts share.
struct PoolSearch {
  PoolSearch(const SearchProblem& problem, int pool_index);

  int index;
  PoolSpace space;
  SharedCosts costs;
};

// The search of one GPU count of one pool: any number of passes, each adding to its findings.
class CountSearch {
 public:
  CountSearch(const PoolSearch& pool, int gpus);

  // Finds what `aim` asks for, and stands for `share` of the whole search's progress.
  void Explore(const Aim& aim, double share, Effort& effort);

  // Frees the list of meshes, which a further pass would have to make again.
  void Shrink();

  int pool() const { return pool_->index; }
  int gpus() const { return gpus_; }
  int64_t budget_bytes() const { return pool_->space.pool().budget_bytes; }
  int64_t layouts() const { return layouts_; }
  int64_t evaluated() const { return evaluated_; }
  bool searched() const { return searched_; }  // some pass ran to its end

  const Findings& findings() const { return findings_; }
  const Candidate* fastest() const {
    return findings_.front().empty() ? nullptr : &findings_.front().front();
  }

  Plan PlanOf(const Candidate& candidate) const;

  // For a count without legal layouts: the error of the one that came furthest.
  absl::Status WhyNoneIsLegal() const;

 private:
  struct BoundedMesh {
    Point bound;
    Mesh mesh;
  };

  static std::vector<std::span<BoundedMesh>> Tasks(std::span<BoundedMesh> meshes, const Aim& aim);
  void ListMeshes(Effort& effort);
  Job JobWithBatch(int global_batch_size) const;

  const PoolSearch* pool_;
  int gpus_;
  bool listed_ = false;
  bool searched_ = false;
  std::vector<BoundedMesh> meshes_;
  std::optional<Refusal> refusal_;
  int64_t layouts_ = 0;
  int64_t evaluated_ = 0;
  Findings findings_;
};

}  // namespace meshplan
