#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/base/numbers.h"
#include "core/cluster/cluster.h"
#include "core/job/job.h"
#include "core/layout/layout.h"
#include "core/layout/traits.h"

// A job's options are wishes: each acts only on layouts that allow it. The estimator and the
// exports both ask here, so that a plan launches with exactly what was estimated.
namespace meshplan {

// Whether an FSDP, and not a plain or distributed optimizer, holds the model's state.
inline bool UsesFsdp(const Job& job, const Layout& layout) {
  if (job.framework.name == FrameworkName::kMegatron) {
    return layout.zero_stage >= 2 || job.framework.fsdp != FsdpKind::kWhenNeeded;
  }
  return job.framework.name == FrameworkName::kFsdp;
}

// What Transformer Engine's Userbuffers has kernels for. It reduces in BF16 whatever the dtype.
inline bool SuitsUserbuffers(const Job& job, const Sharding& sharding) {
  const Quantization recipe = job.precision.quantization;
  const int64_t own_tokens =
      int64_t{job.seq_length} / sharding.cp / sharding.tp * sharding.micro_batch_size;
  return sharding.tp <= 32 && std::has_single_bit(static_cast<unsigned>(sharding.tp)) &&
         job.precision.dtype == Dtype::kBf16 &&
         (recipe <= Quantization::kFp8Tensorwise ||
          (recipe == Quantization::kMxfp8 && own_tokens % 128 == 0));
}

// Megatron turns the overlap off for the whole model at its first MLA projection.
inline bool OverlapsTp(const Job& job, const Sharding& sharding) {
  return job.overlap.tp && sharding.sequence_parallel && sharding.tp > 1 &&
         job.kernels.transformer_engine && !job.kernels.deterministic &&
         job.framework.name == FrameworkName::kMegatron && SuitsUserbuffers(job, sharding) &&
         job.model.Find<LatentAttention>() == nullptr;
}

// The ranks of a TP group must also be able to map each other's memory.
inline bool OverlapsTp(const Job& job, const Cluster& cluster, const Sharding& sharding) {
  const Tier& fastest = cluster.tiers.front();
  return OverlapsTp(job, sharding) && !IsNetwork(fastest.transport) &&
         fastest.gpus % sharding.tp == 0;
}

// DeepEP takes this many consecutive ranks for a node, whatever the cluster's nodes are.
inline constexpr int kDeepEpNodeRanks = 8;

// What DeepEP has kernels for. Megatron shows it each ETP shard as an expert of its own.
inline bool SuitsDeepEp(const Job& job, const Sharding& sharding) {
  constexpr int64_t kRankCounts[] = {2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 144, 160};
  const int64_t ranks = int64_t{sharding.ep} * sharding.etp;
  return job.precision.dtype == Dtype::kBf16 && std::ranges::binary_search(kRankCounts, ranks) &&
         EveryBlock<Moe>(job.model, [&](const Moe& moe) {
           return moe.top_k <= 32 / sharding.etp && moe.experts <= 128 * sharding.ep;
         });
}

inline Dispatcher ActiveDispatcher(const Job& job, const Sharding& sharding) {
  const Dispatcher wish = job.routing.dispatcher;
  const bool lapses = (wish == Dispatcher::kDeepEp && !SuitsDeepEp(job, sharding)) ||
                      (wish == Dispatcher::kHybridEp && sharding.ep == 1 && sharding.etp == 1);
  return lapses ? Dispatcher::kAllToAll : wish;
}

// Megatron reduces a bucket once all its gradients are in, and a tied output matrix beside MTP
// never gets one. Its first versions of Muon reduce only after the backward pass.
inline bool CanOverlapGradReduce(const Job& job, const Layout& layout) {
  if (job.framework.name != FrameworkName::kMegatron) return true;
  if (job.model.tied_embeddings && job.model.mtp_layers > 0 && layout.pp > 1) return false;
  return job.optimizer.kind != OptimizerKind::kMuon ||
         job.framework.version >= (layout.zero_stage > 0 ? 17 : 18);
}

// Inside a CUDA graph, delayed gradients need fixed addresses, and attention without biases.
inline bool CanDelayWeightGrads(const Job& job) {
  const Kernels& kernels = job.kernels;
  const bool graphed =
      kernels.cuda_graphs == CudaGraphs::kMixer || kernels.cuda_graphs == CudaGraphs::kLayer;
  return kernels.transformer_engine &&
         (!graphed || (kernels.gradient_accumulation_fusion &&
                       EveryBlock<Attention>(job.model, [](auto& b) { return !b.qkv_bias; })));
}

inline Overlap ActiveOverlap(const Job& job, const Layout& layout) {
  const Moe* moe = job.model.Find<Moe>();
  const int version = job.framework.version;
  const bool exchanges = moe != nullptr && job.routing.dispatcher != Dispatcher::kAllGather;
  Overlap active = job.overlap;
  active.grad_reduce &= CanOverlapGradReduce(job, layout);
  active.param_gather &= active.grad_reduce && layout.zero_stage >= 1;
  if (layout.zero_stage >= 2 && UsesFsdp(job, layout)) {  // an FSDP overlaps unasked
    active.grad_reduce = true;
    active.param_gather |= layout.zero_stage == 3 || job.framework.fsdp == FsdpKind::kTorch;
  }
  active.tp = OverlapsTp(job, layout);
  active.pp &= layout.vpp > 1;
  active.ep = active.ep && exchanges && layout.ep > 1 && (layout.pp == 1 || layout.vpp > 1) &&
              !layout.recompute.whole_layers() && !(layout.recompute.modules & kRecomputeMoe) &&
              job.precision.dtype != Dtype::kFp32 && job.model.mtp_layers <= 1 && version >= 14 &&
              !IsPatternModel(job.model);
  active.shared_experts &=
      exchanges && moe->shared_width > 0 && !active.ep &&
      !(layout.recompute.modules & kRecomputeSharedExperts) &&
      (version >= 18 || ActiveDispatcher(job, layout) == Dispatcher::kAllToAll);
  active.delay_weight_grads &= active.ep && CanDelayWeightGrads(job);
  if (layout.pp == 1 || !job.kernels.gradient_accumulation_fusion) active.deferred_output_grads = 0;
  return active;
}

inline int64_t PaddedVocabSize(const Job& job, int tp) {
  if (job.padded_vocab_size > 0) return job.padded_vocab_size;
  return RoundUp<int64_t>(job.model.vocab_size, int64_t{job.vocab_multiple} * tp);
}

}  // namespace meshplan
