#include "core/layout/recipe.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/limits.h"
#include "core/base/numbers.h"
#include "core/layout/options.h"
#include "core/layout/traits.h"

namespace meshplan {
namespace {

constexpr int kUsualSeqLength = 4096;
constexpr int64_t kUsualStepTokens = int64_t{1} << 22;
// Enough for several micro-batches on each GPU, without which no pipeline is worth running.
constexpr int64_t kUsualGpuStepTokens = 16384;

// DeepEP drives InfiniBand and RoCE adapters itself, and so no other fabric's.
bool RunsDeepEp(const Cluster& cluster) {
  const Tier& fastest = cluster.tiers.front();
  return fastest.transport == Transport::kScaleUp && fastest.gpus == kDeepEpNodeRanks &&
         std::ranges::none_of(cluster.tiers, [](const Tier& tier) {
           return tier.transport == Transport::kTcp || tier.name == "efa" ||
                  tier.name.starts_with("slingshot");
         });
}

Dispatcher DefaultDispatcher(const Cluster& cluster, int version) {
  const Architecture architecture = cluster.device.architecture;
  if (architecture != Architecture::kHopper && architecture != Architecture::kBlackwell) {
    return Dispatcher::kAllToAll;
  }
  const bool rack_scale = std::ranges::any_of(cluster.tiers, [&](const Tier& tier) {
    return tier.transport == Transport::kScaleUp && tier.gpus > cluster.gpus_per_node;
  });
  if (rack_scale && version >= 16) return Dispatcher::kHybridEp;
  return RunsDeepEp(cluster) ? Dispatcher::kDeepEp : Dispatcher::kAllToAll;
}

void LeaveOutMtp(Model& model) {
  model.mtp_layers = 0;
  model.mtp_block.clear();
  model.mtp_shared_weights = false;
  model.other_traits.emplace_back(
      "its MTP layers, which Megatron core 0.19 cannot build beside these mixers");
}

void FitToMegatron(const Cluster& cluster, Job& job) {
  const int version = job.framework.version;
  if (job.model.mtp_layers > 0 && !CanCopyLayerForMtp(job.model, version)) LeaveOutMtp(job.model);
  job.routing.dispatcher = DefaultDispatcher(cluster, version);
  job.routing.router_fusion = version >= 14;
  // Transformer Engine supports its overlap only over NVLink.
  job.overlap.tp = cluster.tiers.front().transport == Transport::kScaleUp &&
                   cluster.device.architecture != Architecture::kCdna3;
  job.framework.fsdp_fp32_grads = version < 17;  // there they follow the gradients' dtype
  job.kernels.rope_fusion = CanFuseRope(job.model);
  job.kernels.activation_fusion = CanFuseActivation(job.model);
  if (const Moe* moe = job.model.Find<Moe>(); moe != nullptr && moe->expert.bias) {
    job.kernels.dropout_fusion = false;
  }
}

// Neither runs Transformer Engine's layers or Megatron core's MoE kernels.
void FitToOtherFramework(Job& job) {
  const bool deepspeed = job.framework.name == FrameworkName::kDeepSpeed;
  job.kernels.attention = AttentionBackend::kFlash;
  job.kernels.transformer_engine = false;
  job.kernels.gradient_accumulation_fusion = false;
  job.kernels.rope_fusion = false;
  job.kernels.loss = deepspeed ? LossKernel::kUnfused : LossKernel::kNative;
  job.routing.grouped_gemm = !deepspeed;
  job.routing.permute_fusion = false;
  job.routing.router_fusion = false;
  job.overlap.tp = false;
  job.overlap.param_gather = !deepspeed;
}

absl::Status BadEnds(absl::string_view cause, int layers, int pp, int vpp) {
  std::string remedy = pp == 1
                           ? "give neither"
                           : "give the layers of every chunk (--pipeline-model-parallel-layout)";
  // The shortest ends that leave the other ranks an equal share.
  const int units = layers / vpp;
  const int middle = pp > 2 ? std::min(CeilDiv(units, pp), (units - 2) / (pp - 2)) : 0;
  const int ends = units - middle * (pp - 2);
  if (pp > 1 && layers % vpp == 0 && ends >= 2 && (pp == 2 || middle > 0)) {
    remedy = absl::StrCat("first ", (ends - ends / 2) * vpp, " and last ", ends / 2 * vpp,
                          " would work");
  }
  return BadInput("layout.chunk_layers", absl::StrCat(cause, "; ", remedy, " [rule uneven_split]"));
}

}  // namespace

Job DefaultJob(Model model, const Cluster& cluster, FrameworkName framework, int version) {
  Job job;
  job.model = std::move(model);
  const int context = job.model.max_positions;
  job.seq_length = context > 0 ? std::min(context, kUsualSeqLength) : kUsualSeqLength;
  job.framework.name = framework;
  job.framework.version = version;
  if (framework == FrameworkName::kMegatron) {
    FitToMegatron(cluster, job);
  } else {
    FitToOtherFramework(job);
  }
  if (cluster.device.architecture == Architecture::kVolta) {
    job.precision.dtype = Dtype::kFp16;
    job.kernels.attention = AttentionBackend::kUnfused;
    job.routing.grouped_gemm = false;
  }
  return job;
}

int DefaultZeroStage(FrameworkName framework) { return framework == FrameworkName::kFsdp ? 3 : 1; }

int DefaultGlobalBatchSize(int seq_length, int gpus) {
  gpus = std::clamp(gpus, 1, limits::kGpus);
  const int64_t tokens = std::max(kUsualStepTokens, kUsualGpuStepTokens * gpus);
  const int64_t wanted = tokens / std::max(seq_length, 1);
  // The odd factor of the GPU count mostly ends up in DP, which must divide the batch.
  int batch = gpus >> std::countr_zero(static_cast<unsigned>(gpus));
  while (batch < wanted && 2 * batch <= limits::kGlobalBatch) batch *= 2;
  return batch;
}

std::vector<int> BalancedSplit(int layers, int chunks) {
  std::vector<int> split(chunks, layers / chunks);
  // The loss costs more than the embedding, and early chunks keep more micro-batches.
  for (int extra = 0; extra < layers % chunks; ++extra) ++split[chunks - 2 - extra];
  return split;
}

absl::StatusOr<std::vector<int>> UnevenSplit(int layers, int pp, int vpp, std::optional<int> first,
                                             std::optional<int> last) {
  if (pp < 1 || vpp < 1 || int64_t{pp} * vpp > limits::kChunks) {
    return BadInput("layout.pp", absl::StrCat("PP and VPP must be positive, and give at most ",
                                              limits::kChunks, " chunks"));
  }
  const auto refuse = [&](const auto&... cause) {
    return BadEnds(absl::StrCat(cause...), layers, pp, vpp);
  };
  if (first.value_or(1) < 1 || last.value_or(1) < 1) {
    return refuse("the first and the last pipeline rank each need at least one layer");
  }
  const int others = pp - (first ? 1 : 0) - (last ? 1 : 0);
  const int64_t rest = int64_t{layers} - first.value_or(0) - last.value_or(0);
  if (others < 0) return refuse("PP 1 has no separate first and last rank");
  if (rest < 0 || (rest > 0) != (others > 0) || (others > 0 && rest % others != 0)) {
    return refuse("the first and last ranks leave ", rest, " of ", layers, " layers, which ",
                  others, " other ranks cannot share equally");
  }
  std::vector<int> split(static_cast<size_t>(pp) * vpp);
  for (int rank = 0; rank < pp; ++rank) {
    int held = others > 0 ? static_cast<int>(rest / others) : 0;
    if (rank == 0 && first) held = *first;
    if (rank == pp - 1 && last) held = *last;
    if (held % vpp != 0) {
      return refuse("VPP ", vpp, " does not divide the ", held, " layers of pipeline rank ", rank);
    }
    for (int chunk = rank; chunk < pp * vpp; chunk += pp) split[chunk] = held / vpp;
  }
  return split;
}

}  // namespace meshplan
