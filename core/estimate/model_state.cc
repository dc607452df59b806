#include "core/estimate/model_state.h"

#include <algorithm>

#include "core/layout/options.h"

namespace meshplan {
namespace {

// Megatron's default bucket: 40 million parameters, or a million for each rank if that is more.
double BucketParameters(int ranks) { return std::max(40e6, 1e6 * ranks); }

// What one GPU's share of the host's cores and DRAM streams in a CPU Adam update. Not measured.
constexpr double kHostUpdateBytesPerSecond = 25e9;

}  // namespace

ModelState::Widths ModelState::WidthsOf(const Job& job, const Layout& layout,
                                        Architecture architecture) {
  const Precision& precision = job.precision;
  const Optimizer& optimizer = job.optimizer;
  const bool fsdp = UsesFsdp(job, layout);
  const bool torch_fsdp = fsdp && (job.framework.name == FrameworkName::kFsdp ||
                                   job.framework.fsdp == FsdpKind::kTorch);
  Widths widths = {.weight = 1.0 * BytesOf(precision.dtype),
                   .gradient = 1.0 * BytesOf(precision.grad_dtype)};
  widths.matrix_weight = widths.weight;
  widths.master = precision.dtype == Dtype::kFp32 ? 0 : 4;
  widths.first_moment = 4;
  widths.second_moment = optimizer.kind == OptimizerKind::kSgd ? 0 : 4;

  if (precision.quantization != Quantization::kNone) {
    // The backward pass needs each matrix transposed, except where Blackwell reads a tensor with
    // one scale either way. Under ZeRO 3 no copy outlives its layer.
    const double width = precision.quantization == Quantization::kNvfp4 ? 0.5625 : 1;
    const bool one_copy = architecture == Architecture::kBlackwell &&
                          precision.quantization <= Quantization::kFp8Tensorwise;
    widths.cached_matrix = width * (one_copy ? 1 : 2);
    if (precision.quantized_params) {
      widths.matrix_weight = width;
      widths.cached_matrix -= width;
    }
    if (layout.zero_stage == 3) widths.cached_matrix = 0;
  }
  if (fsdp && !torch_fsdp) widths.gradient = job.framework.fsdp_fp32_grads ? 4 : widths.weight;
  if (job.framework.name == FrameworkName::kDeepSpeed && widths.gradient > widths.weight) {
    widths.staged_gradient = widths.weight;
  }
  if (job.framework.name == FrameworkName::kFsdp) {
    // PyTorch trains FP32 parameters, and casts them as it gathers.
    widths.gradient = widths.stored_weight = 4;
    widths.master = layout.zero_stage == 3 ? 0 : widths.master;
  }

  // Offload implies the precision-aware optimizer.
  const bool precision_aware = optimizer.precision_aware || layout.offload.optimizer_fraction > 0;
  const bool fine_scaled = precision.quantization > Quantization::kFp8Delayed;
  if (precision_aware) {
    widths.first_moment = BytesOf(optimizer.exp_avg_dtype);
    widths.second_moment = BytesOf(optimizer.exp_avg_sq_dtype);
    // A BF16 weight is the upper half of its FP32 master, so only the lower half is stored.
    const bool remainder =
        precision.dtype == Dtype::kBf16 && !fine_scaled && layout.offload.optimizer_fraction == 0;
    widths.master =
        std::min<double>(widths.master, remainder ? 2 : BytesOf(optimizer.master_dtype));
  }
  if (widths.gradient < 4 && (!precision_aware || fine_scaled)) widths.main_gradient = 4;
  return widths;
}

ModelState::Replicas ModelState::ReplicasOf(const Network& network, RankGroup group,
                                            int copies) const {
  if (zero_stage_ == 0) copies = group.size;
  const RankGroup sharers = {std::max(1, group.size / copies), group.stride};
  const RankGroup across = {copies, group.stride * sharers.size};
  Replicas replicas = {.shards = 1.0 * sharers.size,
                       .gather = network.RouteOf(Collective::kAllGather, sharers)};
  const Route between = network.RouteOf(Collective::kAllReduce, across);
  replicas.reduce = {replicas.gather.latency_seconds + between.latency_seconds,
                     replicas.gather.seconds_per_byte + between.seconds_per_byte / sharers.size};
  if (zero_stage_ < 2) {
    // Buckets, not layers, are sent, so each byte pays its share of a bucket's latency.
    const double bucket = BucketParameters(group.size);
    replicas.reduce = {
        0, replicas.reduce.Seconds(bucket * widths_.gradient) / (bucket * widths_.gradient)};
    replicas.gather = {
        0, replicas.gather.Seconds(bucket * widths_.weight) / (bucket * widths_.weight)};
  }
  return replicas;
}

ModelState::ModelState(const Job& job, const Cluster& cluster, const Layout& layout)
    : job_(job),
      cluster_(cluster),
      kernels_(job, cluster),
      zero_stage_(layout.zero_stage),
      reshards_(layout.zero_stage >= 2 && layout.pp == 1),
      offloaded_(layout.offload.optimizer_fraction),
      widths_(WidthsOf(job, layout, cluster.device.architecture)) {
  const Network network(cluster, layout.gpus);
  const int spread = layout.pp_before_dp ? layout.pp : 1;
  replicas_[0] =
      ReplicasOf(network, {layout.dp() * layout.cp, layout.tp * spread}, layout.shard_replicas);
  if (job.model.Find<Moe>() != nullptr) {
    replicas_[1] = ReplicasOf(network, {layout.expert_dp(), layout.etp * layout.ep * spread},
                              layout.shard_replicas);
  }
}

void ModelState::Add(const ParameterGroup& group, const Replicas& replicas, StateCost& cost) const {
  if (group.all == 0) return;
  const Widths& widths = widths_;
  const double trained = group.all - group.frozen;
  const double shard = trained / replicas.shards;
  const bool muon = job_.optimizer.kind == OptimizerKind::kMuon;

  const double weights =
      (group.all - group.matrices) * widths.weight + group.matrices * widths.matrix_weight;
  const double stored = widths.stored_weight > 0 ? group.all * widths.stored_weight : weights;
  cost.weight_bytes += (zero_stage_ == 3 ? stored / replicas.shards : weights) +
                       group.matrices * widths.cached_matrix;

  const double gradients = (zero_stage_ >= 2 ? shard : trained) * widths.gradient;
  cost.gradient_bytes += gradients + trained * widths.staged_gradient;
  cost.update_bytes += shard * widths.main_gradient * (1 - offloaded_);

  // Muon's matrices have no second moment.
  const double with_variance =
      muon && group.frozen == 0 ? (trained - group.matrices) / replicas.shards : shard;
  const double state =
      shard * (widths.master + widths.first_moment) + with_variance * widths.second_moment;
  cost.optimizer_bytes += state * (1 - offloaded_);
  cost.host_bytes += (state + shard * sizeof(float)) * offloaded_;

  if (trained > 0) cost.reduce_seconds += replicas.reduce.Seconds(trained * widths.gradient);
  // MXFP8 weights are gathered in BF16, since their two orientations have different scales.
  const bool wide = job_.precision.quantization == Quantization::kMxfp8;
  const double gathered = wide ? group.all * widths.weight : weights;
  cost.gather_seconds +=
      replicas.gather.Seconds(zero_stage_ == 3 ? gathered : gathered * trained / group.all);

  // The buffer is zeroed, scaled and checked. The shard's gradients are measured, clipped and read;
  // its state is read and written; and its weights are cast from their masters.
  const double updated = 2 * state + shard * (4 * sizeof(float) + 2 * widths.main_gradient +
                                              widths.master + widths.weight);
  cost.update_seconds += kernels_.StreamSeconds(4 * gradients + updated * (1 - offloaded_));
  if (muon)
    cost.update_seconds += group.orthogonalize_flops / replicas.shards / kernels_.gemm_flops();
  // Copies overlap with the host's update.
  const double copy_seconds =
      shard * sizeof(float) / (cluster_.device.host_link_bytes_per_second * kHostLinkEfficiency);
  cost.offload_seconds += offloaded_ * std::max(copy_seconds, (2 * state + shard * sizeof(float)) /
                                                                  kHostUpdateBytesPerSecond);
}

StateCost ModelState::Of(const ParameterGroups& parameters) const {
  StateCost cost;
  Add(parameters[0], replicas_[0], cost);
  Add(parameters[1], replicas_[1], cost);
  if (!reshards_) {
    cost.weight_bytes += GatheredWeightBytes(parameters);
    cost.gradient_bytes += UnreducedGradientBytes(parameters);
  }
  return cost;
}

double ModelState::GatheredWeightBytes(const ParameterGroups& parameters) const {
  if (zero_stage_ < 3) return 0;
  const double matrices = parameters[0].matrices + parameters[1].matrices;
  return (parameters[0].all + parameters[1].all - matrices) * widths_.weight +
         matrices * widths_.matrix_weight;
}

double ModelState::UnreducedGradientBytes(const ParameterGroups& parameters) const {
  if (zero_stage_ < 2) return 0;
  return (parameters[0].all + parameters[1].all - parameters[0].frozen - parameters[1].frozen) *
         widths_.gradient;
}

}  // namespace meshplan
