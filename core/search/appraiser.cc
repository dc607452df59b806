#include "core/search/appraiser.h"

#include "core/estimate/spread.h"
#include "core/estimate/stage_memory.h"

namespace meshplan {
namespace {

// Bounds add the same terms as the estimate in another order, so they give way by more than any
// rounding.
constexpr double kRoundingMargin = 1 - 1e-9;

}  // namespace

Appraiser::Appraiser(const SharedCosts& shared, int gpus)
    : shared_(shared),
      job_(shared.space().pool().job),
      layout_{.gpus = gpus},
      straggler_factor_(StragglerFactor(shared.space().pool().cluster.constants, gpus)),
      bounds_(shared),
      step_(shared.units()) {}

void Appraiser::SetPp(int pp) {
  if (pipelines_ == nullptr || pp != layout_.pp) pipelines_ = &shared_.Sketches(pp);
  layout_.pp = pp;
}

Point Appraiser::ShardingBound(const Mesh& mesh) {
  SetPp(mesh.pp);
  return {shared_.LeastSampleSeconds(mesh, layout_.gpus, *pipelines_) * straggler_factor_ *
          kRoundingMargin};
}

void Appraiser::SetMesh(const Mesh& mesh) {
  SetPp(mesh.pp);
  if (mesh.sharding != leased_sharding_) lease_ = shared_.Borrow(mesh.sharding, layout_.gpus);
  leased_sharding_ = mesh.sharding;
  shared_.space().Apply(mesh, layout_);
  job_.global_batch_size = mesh.global_batch_size;
  microbatches_ = layout_.microbatches(mesh.global_batch_size);
  bounds_.SetMesh(mesh_.emplace(*lease_.costs, layout_, microbatches_), layout_, microbatches_);
}

Point Appraiser::PointOf(const StepBound& bound) const {
  return {bound.seconds * kRoundingMargin / job_.global_batch_size,
          WholeBytes(bound.bytes * kRoundingMargin)};
}

Point Appraiser::MeshBound() {
  Point least = kWorstPoint;
  for (int pipeline = 0; pipeline < std::ssize(*pipelines_); ++pipeline) {
    if ((*pipelines_)[pipeline].choice().splits.empty()) continue;
    SetPipelineAlone(pipeline);
    least = BestOfBoth(least, PipelineBound());
  }
  return least;
}

bool Appraiser::AllowsPipeline(int pipeline) {
  const PipelineChoice& choice = (*pipelines_)[pipeline].choice();
  PoolSpace::Apply(choice, layout_);
  return !choice.splits.empty() &&
         BrokenRule(RuleScope::kPipeline, job_, shared_.space().pool().cluster, layout_).empty();
}

void Appraiser::Apply(const Branch& branch) {
  pipeline_ = &(*pipelines_)[branch.pipeline];
  PoolSpace::Apply(pipeline_->choice(), layout_);
  layout_.recompute = shared_.space().recomputes()[branch.recompute];
}

void Appraiser::SetPipelineAlone(int pipeline) {
  Apply({.pipeline = pipeline});
  layout_.recompute = {};
  bounds_.SelectAnyRecompute();
}

void Appraiser::SetPipeline(const Branch& branch) {
  Apply(branch);
  bounds_.Select();
}

Point Appraiser::PipelineBound() const { return PointOf(bounds_.OfAnySplit(pipeline_->mean())); }

void Appraiser::SetLayout(const Branch& branch) {
  Apply(branch);
  pipeline_->choice().splits[branch.split]->ApplyTo(layout_);
  step_.Select(*mesh_, layout_, microbatches_);
  step_.Split();
}

double Appraiser::LeastSampleSeconds() const {
  return step_.LowerBoundSeconds() / job_.global_batch_size;
}

double Appraiser::SampleSeconds() const { return step_.Seconds() / job_.global_batch_size; }

bool Appraiser::OverfillsHost() {
  const int64_t host_bytes = shared_.space().pool().cluster.host_memory_bytes;
  return layout_.offload != Offload() && host_bytes > 0 &&
         ReportMemory(step_, /*explain=*/false).host_bytes > host_bytes;
}

}  // namespace meshplan
