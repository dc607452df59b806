#pragma once

#include <deque>
#include <optional>

#include "core/estimate/step_model.h"
#include "core/search/bounds.h"
#include "core/search/findings.h"
#include "core/search/shared_costs.h"

namespace meshplan {

// One thread's way down the tree of one GPU count. It holds the layout of the node that it is at,
// and gives that node's figures: bounds, and at last the estimator's own.
class Appraiser {
 public:
  Appraiser(const SharedCosts& shared, int gpus);
  Appraiser(const Appraiser&) = delete;
  Appraiser& operator=(const Appraiser&) = delete;

  // From the mesh's sharding alone, without moving to it.
  Point ShardingBound(const Mesh& mesh);

  void SetMesh(const Mesh& mesh);
  Point MeshBound();
  const std::deque<PipelineSketch>& pipelines() const { return *pipelines_; }
  bool AllowsPipeline(int pipeline);

  // Each moves to a pipeline: under any recompute form, or under the branch's.
  void SetPipelineAlone(int pipeline);
  void SetPipeline(const Branch& branch);
  Point PipelineBound() const;
  const std::vector<SplitSketch>& splits() const { return pipeline_->Splits(layout_); }

  // Gives up, with a looser bound, as soon as one is not `wanted`.
  template <class Predicate>
  Point SplitBound(const SplitSketch& split, Predicate wanted) const {
    return PointOf(
        bounds_.OfSplit(split, [&](const StepBound& bound) { return wanted(PointOf(bound)); }));
  }

  // Moves to the branch's layout.
  void SetLayout(const Branch& branch);
  double LeastSampleSeconds() const;
  double SampleSeconds() const;
  int64_t RequiredBytes() const { return step_.RequiredBytes(); }
  bool OverfillsHost();

 private:
  void SetPp(int pp);
  void Apply(const Branch& branch);
  Point PointOf(const StepBound& bound) const;

  const SharedCosts& shared_;
  Job job_;  // with the mesh's batch
  Layout layout_;
  double straggler_factor_;
  int microbatches_ = 0;
  SharedCosts::Lease lease_;
  int leased_sharding_ = -1;
  std::optional<MeshCosts> mesh_;
  const std::deque<PipelineSketch>* pipelines_ = nullptr;
  const PipelineSketch* pipeline_ = nullptr;
  Bounds bounds_;
  StepModel step_;
};

}  // namespace meshplan
