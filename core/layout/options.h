#pragma once

#include <cstdint>

#include "core/base/numbers.h"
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

inline bool OverlapsTp(const Job& job, const Sharding& sharding) {
  return job.overlap.tp && sharding.sequence_parallel && sharding.tp > 1 &&
         job.kernels.transformer_engine && !job.kernels.deterministic &&
         job.framework.name == FrameworkName::kMegatron;
}

// DeepEP and HybridEP need more than one rank to exchange tokens with.
inline Dispatcher ActiveDispatcher(const Job& job, const Sharding& sharding) {
  const bool flex = job.routing.dispatcher >= Dispatcher::kDeepEp;
  return flex && sharding.ep * sharding.etp == 1 ? Dispatcher::kAllToAll : job.routing.dispatcher;
}

// Megatron reduces a bucket once all its gradients are in, and a tied output matrix beside MTP
// never gets one. Its first versions of Muon reduce only after the backward pass.
inline bool CanOverlapGradReduce(const Job& job, const Layout& layout) {
  if (job.framework.name != FrameworkName::kMegatron) return true;
  if (job.model.tied_embeddings && job.model.mtp_layers > 0 && layout.pp > 1) return false;
  return job.optimizer.kind != OptimizerKind::kMuon ||
         job.framework.version >= (layout.zero_stage > 0 ? 17 : 18);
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
  active.delay_weight_grads &= active.ep && job.kernels.transformer_engine;
  if (layout.pp == 1 || !job.kernels.gradient_accumulation_fusion) active.deferred_output_grads = 0;
  return active;
}

inline int64_t PaddedVocabSize(const Job& job, int tp) {
  if (job.padded_vocab_size > 0) return job.padded_vocab_size;
  return RoundUp<int64_t>(job.model.vocab_size, int64_t{job.vocab_multiple} * tp);
}

}  // namespace meshplan
