#pragma once

#include <optional>
#include <vector>

#include "core/estimate/mesh_costs.h"
#include "core/estimate/pipeline.h"
#include "core/estimate/units.h"
#include "core/estimate/whole_bytes.h"

namespace meshplan {

// One step of a complete layout: its units gathered into chunks and ranks. EstimateLayout and the
// search both get their figures here. An object can be reused without allocating.
class StepModel {
 public:
  struct Rank {
    StepCost step;
    ChunkTime time;  // one micro-batch through all its chunks
    uint32_t workspaces = 0;
  };

  explicit StepModel(const Units& units) : units_(units) {}

  // Takes all of the layout but its split. The layout and the mesh must outlive the calls below.
  void Select(const MeshCosts& mesh, const Layout& layout, int microbatches);

  // Takes the split that the selected layout has now.
  void Split();

  double LowerBoundSeconds() const {
    return mesh_->StepSeconds(pipeline_->LowerBoundSeconds(times_, delay_seconds()), TailSeconds());
  }
  double Seconds() const { return mesh_->StepSeconds(PipelineSeconds(), TailSeconds()); }
  int64_t RequiredBytes(int rank) const;
  int64_t RequiredBytes() const;  // of the largest rank

  // The parts of those, for reports and bounds.
  const Load& LoadOf(int unit, Treatment treatment);
  ChunkMemory AllocatedMemory(int chunk, int first_layer);  // without room for uneven routing
  double PipelineSeconds() const { return pipeline_->Seconds(times_, delay_seconds()); }
  double DpSeconds(const Rank& rank) const {
    return mesh_->DpSeconds(rank.step, rank.time, *layout_, overlap_);
  }
  double TailSeconds() const;
  double delay_seconds() const { return mesh_->SendDelaySeconds(overlap_); }

  const Units& units() const { return units_; }
  const MeshCosts& mesh() const { return *mesh_; }
  const Layout& layout() const { return *layout_; }
  const Overlap& overlap() const { return overlap_; }
  const Pipeline& pipeline() const { return *pipeline_; }
  const std::vector<ChunkTime>& times() const { return times_; }
  const std::vector<Rank>& ranks() const { return ranks_; }

 private:
  void Append(const Use& use, const Load& load, double routing_bytes, ChunkMemory& memory) const;

  const Units& units_;
  const MeshCosts* mesh_ = nullptr;
  const Layout* layout_ = nullptr;
  Overlap overlap_;
  std::optional<Pipeline> pipeline_;
  std::vector<std::optional<Load>> loads_;  // [unit][treatment]
  std::vector<ChunkTime> times_;
  std::vector<ChunkMemory> memories_;  // with room for uneven routing
  std::vector<Rank> ranks_;
};

// The bytes kept for each pass through a unit.
inline double KeptBytes(const Use& use, double bytes, const Layout& layout) {
  return use.unit == kCheckpointUnit && layout.recompute.distribute_inputs ? bytes / layout.tp
                                                                           : bytes;
}

}  // namespace meshplan
