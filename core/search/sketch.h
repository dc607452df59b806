#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/estimate/pipeline.h"
#include "core/estimate/units.h"
#include "core/search/space.h"

// Sketches count what ranks hold, and know no costs. So one serves every mesh, and a bound is a
// short sum of its counts times a mesh's costs.
namespace meshplan {

// One rank's uses of one unit under one treatment.
struct Term {
  int unit = 0;
  Treatment treatment = Treatment::kPlain;
  double passes = 0;  // of one micro-batch
  double copies = 0;  // of its weights
  double held = 0;    // passes whose bytes are kept when most micro-batches are in flight
  double fill = 0;    // passes on earlier ranks before this one can start
};

using Terms = absl::InlinedVector<Term, 6>;

struct RankSketch {
  int rank = 0;
  Terms terms;
  int deepest = 1;  // the most micro-batches that one chunk then holds
  // The unit whose backward pass then starts, if any.
  std::optional<Use> running;
};

// The few ranks of a split that are likeliest to be its slowest or its fullest.
using SplitSketch = std::vector<RankSketch>;

// Means over the ranks, for the split that has the lowest.
struct MeanRank {
  double held_layers = 0;
  double held_chunks = 0;
  double fill_layers = 0;
  int deepest = 1;
  int longest_chunk = 1;  // of any split
};

// Thread-safe.
class PipelineSketch {
 public:
  PipelineSketch(const Units& units, int pp, const PipelineChoice& choice);

  const PipelineChoice& choice() const { return choice_; }
  const MeanRank& mean() const { return mean_; }

  // One for each of the choice's splits, under the recompute and offload of `layout`.
  const std::vector<SplitSketch>& Splits(const Layout& layout) const;

 private:
  SplitSketch SketchSplit(const Layout& layout) const;
  void AddChunk(const Layout& layout, int chunk, int first_layer, RankSketch& sketch) const;

  const Units& units_;
  PipelineShape shape_;  // of a step long enough to fill the pipeline
  const PipelineChoice& choice_;
  std::vector<int> in_flight_;        // by chunk, when its rank has the most in a long step
  std::vector<int> backward_chunks_;  // by rank: whose backward pass starts then, or -1
  MeanRank mean_;

  mutable std::mutex mutex_;
  mutable std::map<std::pair<Recompute, int>, std::vector<SplitSketch>> splits_;
};

// Every use in a pipeline of one chunk. A longer pipeline only adds copies of the embedding.
std::vector<Use> UsesOfWholeModel(const Units& units, const Model& model);

}  // namespace meshplan
