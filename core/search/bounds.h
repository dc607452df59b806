#pragma once

#include <array>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/estimate/mesh_costs.h"
#include "core/search/shared_costs.h"

namespace meshplan {

struct StepBound {
  double seconds = 0;
  double bytes = 0;
};

// Lower bounds on the step time and the required memory of one mesh's layouts, from loose and
// cheap to nearly exact. They sum the same loads as StepModel does, over fewer ranks.
class Bounds {
 public:
  explicit Bounds(const SharedCosts& shared);

  // The mesh and the layout must outlive the calls below, which read the layout as it is then.
  void SetMesh(const MeshCosts& mesh, const Layout& layout, int microbatches);

  // Each takes the layout's pipeline, for the two calls after them: with the layout's recompute
  // form, or with whichever is best.
  void Select();
  void SelectAnyRecompute();

  // Of any split: no rank can do better than the mean rank.
  StepBound OfAnySplit(const MeanRank& mean) const;

  // Of one split: a few of its ranks, taken for as long as the bound is `wanted`.
  StepBound OfSplit(const SplitSketch& sketch,
                    absl::FunctionRef<bool(const StepBound&)> wanted) const;

 private:
  // The layers' loads under one variant.
  struct LayerLoads {
    Variant variant;
    bool any_recompute = false;  // floors, not those of the variant itself
    std::vector<Load> by_kind;
    double model_seconds = 0;  // of one micro-batch through the whole model, its ends included
    // The least of any kind.
    double forward_seconds = 0;
    double backward_seconds = 0;
    double kept_bytes = 0;
  };

  const LayerLoads& LoadsOf(const Variant& variant, bool any_recompute = false);
  Load FloorOf(int unit, const Variant& variant) const;
  const Load& LoadOf(int unit, Treatment treatment) const;
  StepBound OfMeanRank(const MeanRank& mean, const LayerLoads& loads, double extra_seconds,
                       double kept_bytes) const;
  double FillSeconds(double forward_seconds, double backward_seconds, double hops) const;
  double ShareInFlight(int deepest) const;

  const SharedCosts& shared_;
  const Job& job_;

  const MeshCosts* mesh_ = nullptr;
  const Layout* layout_ = nullptr;
  int microbatches_ = 0;
  std::array<Load, kEndUnits> end_loads_;
  std::vector<std::unique_ptr<LayerLoads>>
      layer_loads_;  // the first `variants_` belong to this mesh
  size_t variants_ = 0;
  StepCost mean_step_;

  Overlap overlap_;
  const LayerLoads* plain_ = nullptr;
  const LayerLoads* treated_ = nullptr;  // recomputed or offloaded whole; `plain_` if none is
};

}  // namespace meshplan
