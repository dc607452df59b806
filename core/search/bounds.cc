#include "core/search/bounds.h"

#include <algorithm>

#include "core/layout/options.h"

namespace meshplan {
namespace {

// Passes so long that they hide all the traffic that can be hidden.
constexpr ChunkTime kEndlessPasses = {1e30, 1e30};

}  // namespace

Bounds::Bounds(const SharedCosts& shared) : shared_(shared), job_(shared.space().pool().job) {}

void Bounds::SetMesh(const MeshCosts& mesh, const Layout& layout, int microbatches) {
  mesh_ = &mesh;
  layout_ = &layout;
  microbatches_ = microbatches;
  variants_ = 0;
  for (int unit = 0; unit < kEndUnits; ++unit) end_loads_[unit] = mesh.LoadOf(unit, {});
  plain_ = &LoadsOf({}, /*any_recompute=*/true);
  mean_step_ = {};
  for (const Use& use : shared_.model_uses()) {
    mean_step_.Add(LoadOf(use.unit, use.treatment).step, 1.0 * use.copies / layout.pp);
  }
}

// Neither recompute nor offload makes a layer faster, but recompute may trade the overlap of the
// token exchange for that of the shared experts.
Load Bounds::FloorOf(int unit, const Variant& variant) const {
  Load load = mesh_->LoadOf(unit, variant);
  load.memory = {};
  load.routing_bytes = 0;
  if (job_.overlap.shared_experts) {
    load.time = QuickerPasses(load.time, mesh_->LoadOf(unit, {.shared_expert_overlap = true}).time);
  }
  return load;
}

const Bounds::LayerLoads& Bounds::LoadsOf(const Variant& variant, bool any_recompute) {
  for (size_t i = 0; i < variants_; ++i) {
    const LayerLoads& known = *layer_loads_[i];
    if (known.variant == variant && known.any_recompute == any_recompute) return known;
  }
  if (variants_ == layer_loads_.size()) layer_loads_.push_back(std::make_unique<LayerLoads>());
  LayerLoads& loads = *layer_loads_[variants_++];
  loads.variant = variant;
  loads.any_recompute = any_recompute;
  loads.by_kind.clear();
  loads.forward_seconds = loads.backward_seconds = loads.kept_bytes = kUnbounded;
  for (int unit = kEndUnits; unit < shared_.units().count(); ++unit) {
    const Load& load = loads.by_kind.emplace_back(any_recompute ? FloorOf(unit, variant)
                                                                : mesh_->LoadOf(unit, variant));
    loads.forward_seconds = std::min(loads.forward_seconds, load.time.forward_seconds);
    loads.backward_seconds = std::min(loads.backward_seconds, load.time.backward_seconds);
    loads.kept_bytes = std::min(loads.kept_bytes, load.memory.kept_bytes + load.routing_bytes);
  }
  loads.model_seconds = 0;
  for (const Use& use : shared_.model_uses()) {
    const Load& load =
        use.unit < kEndUnits ? end_loads_[use.unit] : loads.by_kind[use.unit - kEndUnits];
    loads.model_seconds += use.passes * BothPasses(load.time);
  }
  return loads;
}

const Load& Bounds::LoadOf(int unit, Treatment treatment) const {
  if (unit < kEndUnits) return end_loads_[unit];
  return (treatment == Treatment::kPlain ? plain_ : treated_)->by_kind[unit - kEndUnits];
}

// What a rank waits for before its first pass and after its last, `hops` ranks from the first.
double Bounds::FillSeconds(double forward_seconds, double backward_seconds, double hops) const {
  const double sends =
      hops * (mesh_->SendPassSeconds(overlap_) + mesh_->SendDelaySeconds(overlap_));
  const bool drains = layout_->schedule == Schedule::kOneFOneB;
  return forward_seconds + sends + (drains ? backward_seconds + sends : 0);
}

// A short step never fills the pipeline.
double Bounds::ShareInFlight(int deepest) const {
  return std::min(1.0, 1.0 * microbatches_ / deepest);
}

StepBound Bounds::OfMeanRank(const MeanRank& mean, const LayerLoads& loads, double extra_seconds,
                             double kept_bytes) const {
  const Layout& layout = *layout_;
  const double work = (loads.model_seconds + extra_seconds) / layout.pp +
                      2 * layout.vpp * mesh_->SendPassSeconds(overlap_);
  const double fill = FillSeconds(mean.fill_layers * loads.forward_seconds,
                                  mean.fill_layers * loads.backward_seconds, (layout.pp - 1) / 2.0);
  const double tail =
      mesh_->DpSeconds(mean_step_, kEndlessPasses, layout, overlap_) + mean_step_.update_seconds;
  return {mesh_->StepSeconds(microbatches_ * work + fill, tail),
          mesh_->RequiredBytes(mean_step_.state_bytes, 0, layout.vpp,
                               kept_bytes * ShareInFlight(mean.deepest))};
}

void Bounds::SelectAnyRecompute() {
  overlap_ = ActiveOverlap(job_, *layout_);
  plain_ = treated_ = &LoadsOf({.ep_overlap = overlap_.ep}, /*any_recompute=*/true);
}

void Bounds::Select() {
  const Layout& layout = *layout_;
  overlap_ = ActiveOverlap(job_, layout);
  plain_ = &LoadsOf(VariantOf(Treatment::kPlain, layout, overlap_));
  treated_ = plain_;
  if (layout.recompute.whole_layers()) {
    treated_ = &LoadsOf(VariantOf(Treatment::kRecomputed, layout, overlap_));
  } else if (layout.offload.activation_layers > 0) {
    treated_ = &LoadsOf(VariantOf(Treatment::kOffloaded, layout, overlap_));
  }
}

StepBound Bounds::OfAnySplit(const MeanRank& mean) const {
  if (treated_ == plain_) {
    return OfMeanRank(mean, *plain_, 0, mean.held_layers * plain_->kept_bytes);
  }
  const Recompute& recompute = layout_->recompute;
  const int treated_layers = recompute.method == RecomputeMethod::kUniform ? mean.longest_chunk
                             : recompute.whole_layers()                    ? recompute.layers
                                                        : layout_->offload.activation_layers;
  const double plain_held = std::max(mean.held_layers - treated_layers * mean.held_chunks, 0.0);

  double least_extra = kUnbounded;
  for (size_t kind = 0; kind < plain_->by_kind.size(); ++kind) {
    least_extra = std::min(least_extra, BothPasses(treated_->by_kind[kind].time) -
                                            BothPasses(plain_->by_kind[kind].time));
  }
  // A plain layer is the slower only when it waits for offloaded modules.
  if (least_extra < 0) return {0, OfMeanRank(mean, *plain_, 0, 0).bytes};
  const double treated_share = std::min(1.0, 1.0 * treated_layers / mean.longest_chunk);
  return OfMeanRank(mean, *plain_, treated_share * job_.model.layer_count() * least_extra,
                    plain_held * plain_->kept_bytes);
}

StepBound Bounds::OfSplit(const SplitSketch& sketch,
                          absl::FunctionRef<bool(const StepBound&)> wanted) const {
  const Layout& layout = *layout_;
  const double sends = layout.vpp * mesh_->SendPassSeconds(overlap_);
  double pipeline_seconds = 0;
  double tail_seconds = 0;
  StepBound bound;
  for (const RankSketch& rank : sketch) {
    ChunkTime work = {sends, sends};
    ChunkTime fill;
    StepCost step;
    double kept_bytes = 0;
    uint32_t workspaces = 0;
    for (const Term& term : rank.terms) {
      const Load& load = LoadOf(term.unit, term.treatment);
      work.forward_seconds += term.passes * load.time.forward_seconds;
      work.backward_seconds += term.passes * load.time.backward_seconds;
      fill.forward_seconds += term.fill * load.time.forward_seconds;
      fill.backward_seconds += term.fill * load.time.backward_seconds;
      step.Add(load.step, term.copies);
      kept_bytes += term.held * (load.memory.kept_bytes + load.routing_bytes);
      if (term.passes > 0) workspaces |= load.workspaces;
    }
    double peak_bytes = kept_bytes * ShareInFlight(rank.deepest);
    if (rank.running) {
      peak_bytes +=
          LoadOf(rank.running->unit, rank.running->treatment).memory.backward_transient_bytes;
    }
    pipeline_seconds = std::max(
        pipeline_seconds, microbatches_ * BothPasses(work) +
                              FillSeconds(fill.forward_seconds, fill.backward_seconds, rank.rank));
    // Recompute would lengthen the passes, and so hide more.
    const ChunkTime& cover = plain_->any_recompute ? kEndlessPasses : work;
    tail_seconds = std::max(tail_seconds,
                            mesh_->DpSeconds(step, cover, layout, overlap_) + step.update_seconds);
    bound = {mesh_->StepSeconds(pipeline_seconds, tail_seconds),
             std::max(bound.bytes,
                      mesh_->RequiredBytes(step.state_bytes, workspaces, layout.vpp, peak_bytes))};
    if (!wanted(bound)) break;
  }
  return bound;
}

}  // namespace meshplan
