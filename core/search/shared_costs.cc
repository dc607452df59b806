#include "core/search/shared_costs.h"

namespace meshplan {

PartCosts UnshardedCosts(const Pool& pool) {
  // Enough samples to keep experts as busy as they are with EP.
  constexpr Sharding kOneGpu = {.micro_batch_size = 8};
  ShardingCosts costs(pool.job, pool.cluster, kOneGpu, 1);
  const auto seconds = [&](int unit) { return BothPasses(costs.Cost(unit, {}).time); };

  const Model& model = pool.job.model;
  PartCosts parts;
  for (const int kind : model.layers) parts.layers.push_back(seconds(UnitOfKind(kind)));
  const Units units(model);
  const int layers = model.layer_count();
  const Layout apart = {.pp = 4, .chunk_layers = {0, layers, 0, 0}, .mtp_chunk = 2};
  const auto chunk_seconds = [&](int chunk, int first_layer) {
    double sum = 0;
    units.ForEachUse(apart, chunk, first_layer,
                     [&](const Use& use) { sum += use.passes * seconds(use.unit); });
    return sum;
  };
  parts.embedding = chunk_seconds(0, 0);
  parts.mtp = chunk_seconds(2, layers);
  parts.head = chunk_seconds(3, layers);
  return parts;
}

SharedCosts::SharedCosts(const PoolSpace& space)
    : space_(space),
      units_(space.pool().job.model),
      model_uses_(UsesOfWholeModel(units_, space.pool().job.model)),
      slots_(2 * space.shardings().size()) {
  const std::vector<Sharding>& shardings = space.shardings();
  for (int i = 0, first = 0; i < std::ssize(shardings); ++i) {
    if (!SameButForExperts(shardings[first], shardings[i])) first = i;
    first_siblings_.push_back(first);
  }
}

std::unique_ptr<ShardingCosts> SharedCosts::Make(int sharding, int gpus,
                                                 const ShardingCosts* sibling) const {
  const Pool& pool = space_.pool();
  return std::make_unique<ShardingCosts>(pool.job, pool.cluster, space_.shardings()[sharding], gpus,
                                         sibling);
}

SharedCosts::Slot& SharedCosts::SlotOf(int sharding, int gpus) const {
  Slot& slot = slots_[2 * sharding + (gpus > space_.pool().cluster.gpus_per_node ? 1 : 0)];
  std::call_once(slot.made, [&] {
    const int first = first_siblings_[sharding];
    slot.costs =
        Make(sharding, gpus, first == sharding ? nullptr : SlotOf(first, gpus).costs.get());
    SetLeastTimes(slot);
  });
  return slot;
}

void SharedCosts::SetLeastTimes(Slot& slot) const {
  const Overlap& overlap = space_.pool().job.overlap;
  slot.layer = {kUnbounded, kUnbounded};
  for (const Use& use : model_uses_) {
    ChunkTime least = slot.costs->Cost(use.unit, {}).time;
    for (const Variant variant : {Variant{.ep_overlap = overlap.ep},
                                  Variant{.shared_expert_overlap = overlap.shared_experts}}) {
      least = QuickerPasses(least, slot.costs->Cost(use.unit, variant).time);
    }
    slot.model_seconds += use.passes * BothPasses(least);
    if (use.unit >= kEndUnits) slot.layer = QuickerPasses(slot.layer, least);
  }
}

double SharedCosts::LeastSampleSeconds(const Mesh& mesh, int gpus,
                                       const std::deque<PipelineSketch>& pipelines) const {
  const Slot& slot = SlotOf(mesh.sharding, gpus);
  double fill_seconds = kUnbounded;
  for (const PipelineSketch& pipeline : pipelines) {
    if (pipeline.choice().splits.empty()) continue;
    const bool drains = pipeline.choice().schedule == Schedule::kOneFOneB;
    fill_seconds = std::min(
        fill_seconds, pipeline.mean().fill_layers * (slot.layer.forward_seconds +
                                                     (drains ? slot.layer.backward_seconds : 0)));
  }
  const Sharding& sharding = space_.shardings()[mesh.sharding];
  const double samples_at_once = 1.0 * sharding.micro_batch_size * gpus / sharding.tp / sharding.cp;
  return slot.model_seconds / samples_at_once + fill_seconds / mesh.global_batch_size;
}

SharedCosts::Lease SharedCosts::Borrow(int sharding, int gpus) const {
  Slot& slot = SlotOf(sharding, gpus);
  Lease lease = {slot.costs.get(), std::unique_lock(slot.in_use, std::try_to_lock)};
  if (!lease.lock) {
    // A copy for this thread costs less than waiting for the other's mesh.
    lease.spare = Make(sharding, gpus, slot.costs.get());
    lease.costs = lease.spare.get();
  }
  return lease;
}

const std::deque<PipelineSketch>& SharedCosts::Sketches(int pp) const {
  const std::scoped_lock lock(mutex_);
  std::deque<PipelineSketch>& sketches = sketches_by_pp_[pp];
  if (sketches.empty()) {
    for (const PipelineChoice& choice : space_.Pipelines(pp)) {
      sketches.emplace_back(units_, pp, choice);
    }
  }
  return sketches;
}

}  // namespace meshplan
