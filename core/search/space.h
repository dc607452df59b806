#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "core/layout/rules.h"
#include "core/search/search.h"
#include "core/search/splits.h"

// The stated space is a tree: a mesh, then a recompute form and a pipeline, then a split. Nodes are
// small indices into shared lists, and their order is the one that breaks ties.
namespace meshplan {

struct Mesh {
  int offload = 0;   // index
  int sharding = 0;  // index
  int pp = 1;
  int zero_stage = 0;
  int shard_replicas = 1;
  int global_batch_size = 0;

  auto operator<=>(const Mesh&) const = default;
};

// Layouts that share these are variations on one plan to a person.
struct Family {
  int tp = 1;
  int cp = 1;
  int pp = 1;
  int ep = 1;

  auto operator<=>(const Family&) const = default;
};

// The way from a mesh to one of its layouts.
struct Branch {
  int recompute = 0;
  int pipeline = 0;
  int split = 0;

  auto operator<=>(const Branch&) const = default;
};

struct PipelineChoice {
  Schedule schedule = Schedule::kOneFOneB;
  int vpp = 1;
  std::vector<const Split*> splits;  // the legal ones
  int recomputes = 0;                // how many of the space's forms apply to chunks this long
};

// A layout that the rules refuse, kept to explain why none is legal.
struct Refusal {
  Layout layout;
  int global_batch_size = 0;
  // How far it came: the scope of the rule that it breaks, and whether GPUs and batch divide.
  std::pair<RuleScope, bool> progress;
};

struct MeshList {
  std::vector<Mesh> meshes;  // those with a legal layout
  int64_t layouts = 0;
  std::optional<Refusal> refusal;  // the first of those that came furthest
};

inline bool SameButForExperts(Sharding a, const Sharding& b) {
  a.ep = b.ep;
  a.etp = b.etp;
  return a == b;
}

// The part of the space that one pool's GPU counts share. Thread-safe.
class PoolSpace {
 public:
  PoolSpace(const Pool& pool, const Space& space, double batch_tolerance, PartCosts costs);

  const Pool& pool() const { return pool_; }
  const Space& pins() const { return space_; }
  const std::vector<Sharding>& shardings() const { return shardings_; }
  const std::vector<Recompute>& recomputes() const { return recomputes_; }
  bool AllowsRecompute(const Mesh& mesh, int recompute) const {
    const int* totals = RecomputeTotals(mesh) + std::min(recompute, recomputes_for_any_chunk_);
    return totals[1] > totals[0];
  }
  // Whether all later forms only recompute more layers than this one.
  bool StartsEverLongerBlocks(int recompute) const {
    return recompute >= recomputes_for_any_chunk_;
  }
  const std::vector<PipelineChoice>& Pipelines(int pp) const;

  // Why the first illegal sharding was left out.
  const std::optional<Refusal>& refused_sharding() const { return refused_sharding_; }

  // Finds the legal meshes of a range of the shardings, and counts their layouts without visiting
  // them.
  MeshList ListMeshes(int gpus, int first_sharding, int end_sharding) const;

  // Each sets the fields of `layout` that its node chooses.
  void Apply(const Mesh& mesh, Layout& layout) const;
  static void Apply(const PipelineChoice& pipeline, Layout& layout);

  Family FamilyOf(const Mesh& mesh) const {
    const Sharding& sharding = shardings_[mesh.sharding];
    return {sharding.tp, sharding.cp, mesh.pp, sharding.ep};
  }

  Layout LayoutOf(int gpus, const Mesh& mesh, const Branch& branch) const;

 private:
  class Lister;

  void AddSharding(const Sharding& sharding);
  void JudgeRecomputes();
  const int* RecomputeTotals(const Mesh& mesh) const {
    return &recompute_totals_[(mesh.sharding * offloads_.size() + mesh.offload) *
                              (recomputes_for_any_chunk_ + 2)];
  }
  int LegalRecomputes(const Mesh& mesh, int count) const;
  PipelineChoice MakePipeline(Schedule schedule, int pp, int vpp) const;
  const std::vector<Split>& Splits(int chunks) const;

  const Pool& pool_;
  const Space& space_;
  double batch_tolerance_;
  PartCosts costs_;

  std::vector<Sharding> shardings_;  // the legal ones
  std::optional<Refusal> refused_sharding_;
  std::vector<Offload> offloads_;
  std::vector<Recompute> recomputes_;
  int recomputes_for_any_chunk_ = 0;  // after them come blocks of 1, 2, ... layers
  // By sharding and offload: running totals of the legal forms, up to the first block. That one
  // stands for all blocks.
  std::vector<int> recompute_totals_;

  mutable std::mutex mutex_;  // guards the two below, which grow on demand
  mutable std::map<int, std::vector<PipelineChoice>> pipelines_by_pp_;
  mutable std::map<int, std::vector<Split>> splits_by_chunks_;
};

}  // namespace meshplan
