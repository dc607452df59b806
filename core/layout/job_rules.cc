#include "core/layout/rule.h"
#include "core/layout/traits.h"

namespace meshplan::rules {
namespace {

bool IsQuantized(const Case& c) { return c.job.precision.quantization != Quantization::kNone; }
bool IsOn(const Case& c, Architecture architecture) {
  return c.cluster.device.architecture == architecture;
}
bool HasExperts(const Case& c) { return c.model.Find<Moe>() != nullptr; }

bool DeviceHasFormat(const Case& c) {
  const Device& device = c.cluster.device;
  if (c.job.precision.quantization == Quantization::kNvfp4) return device.flops_4bit > 0;
  return !IsQuantized(c) || device.flops_8bit > 0;
}

bool DeviceHasRecipe(const Case& c) {
  switch (c.job.precision.quantization) {
    case Quantization::kFp8Blockwise:
      return IsOn(c, Architecture::kHopper) || IsOn(c, Architecture::kBlackwell);
    case Quantization::kMxfp8:
    case Quantization::kNvfp4:
      return IsOn(c, Architecture::kBlackwell);
    default:
      return true;
  }
}

bool StateIsFp32(const Optimizer& optimizer) {
  return optimizer.master_dtype == Dtype::kFp32 && optimizer.exp_avg_dtype == Dtype::kFp32 &&
         optimizer.exp_avg_sq_dtype == Dtype::kFp32;
}

// The first Megatron core that builds every layer of the model.
int OldestVersionFor(const Model& model) {
  const bool pattern = IsPatternModel(model);
  if (!EveryBlock<LatentAttention>(
          model, [](const auto& mla) { return mla.sparse_top_k == 0 || mla.indexer_heads > 0; })) {
    return 19;
  }
  if (pattern && model.Find<LatentAttention>() != nullptr) {
    return HasSparseAttention(model) ? 18 : 19;
  }
  const bool delta_net = model.Find<GatedDeltaNet>() != nullptr;
  if (pattern && (delta_net || model.mtp_layers > 0)) return 17;
  if (delta_net || HasSparseAttention(model) || (pattern && model.Find<Moe>() != nullptr)) {
    return 16;
  }
  return EveryBlock<Moe>(model, [](const Moe& moe) { return !moe.expert.bias; }) ? 13 : 15;
}

constexpr Rule kJobTable[] = {
    {"device_number_format", kArithmetic, "job.precision.quantization",
     "the {device} has no units for this number format; train in 16 bits", DeviceHasFormat},
    {"device_recipe", kAnyFramework, "job.precision.quantization",
     "the {device} cannot run this recipe: blockwise FP8 needs Hopper, and MXFP8 and NVFP4 need "
     "Blackwell; choose tensorwise or delayed FP8",
     DeviceHasRecipe},
    {"device_bf16", kAnyFramework, "job.precision.dtype", "the {device} has no BF16; choose FP16",
     [](const Case& c) {
       return Implies(IsOn(c, Architecture::kVolta), c.job.precision.dtype != Dtype::kBf16);
     }},
    {"device_attention", kAnyFramework, "job.kernels.attention",
     "fused attention kernels need Ampere or later; choose unfused attention on the {device}",
     [](const Case& c) {
       const AttentionBackend backend = c.job.kernels.attention;
       return Implies(IsOn(c, Architecture::kVolta),
                      backend == AttentionBackend::kAuto || backend == AttentionBackend::kUnfused);
     }},
    {"device_grouped_gemm", kAnyFramework, "job.routing.grouped_gemm",
     "grouped GEMM needs Ampere or later; turn it off on the {device}",
     [](const Case& c) {
       return !(IsOn(c, Architecture::kVolta) && HasExperts(c) && c.job.routing.grouped_gemm);
     }},
    {"seq_length_vs_positions", kAnyFramework, "job.seq_length",
     "{seq_length} tokens exceed the model's table of {max_positions} learned positions; shorten "
     "the sequence",
     [](const Case& c) {
       return Implies(c.model.positions == Positions::kLearned && c.model.max_positions > 0,
                      c.job.seq_length <= c.model.max_positions);
     }},
    {"quantized_params", kArithmetic, "job.precision.quantized_params",
     "weights can be kept quantized (--fp8-param-gather) only with FP8 or FP4 GEMMs "
     "(--fp8-format); choose a quantization, or turn this off",
     [](const Case& c) { return Implies(c.job.precision.quantized_params, IsQuantized(c)); }},
    {"optimizer_dtypes", kAnyFramework, "job.optimizer.precision_aware",
     "optimizer state other than FP32 needs the precision-aware optimizer "
     "(--use-precision-aware-optimizer); turn it on",
     [](const Case& c) { return c.job.optimizer.precision_aware || StateIsFp32(c.job.optimizer); }},
    {"pad_to_capacity", kAnyFramework, "job.routing.pad_to_capacity",
     "padding to capacity needs a capacity factor, and a dispatcher other than DeepEP",
     [](const Case& c) {
       const Routing& routing = c.job.routing;
       return Implies(routing.pad_to_capacity,
                      routing.capacity_factor > 0 && routing.dispatcher != Dispatcher::kDeepEp);
     }},

    {"layers_vs_version", kMegatron, "job.framework.version",
     "Megatron core {version} cannot build this model's layers; choose a later version",
     [](const Case& c) { return c.since(OldestVersionFor(c.model)); }},
    {"option_vs_version", kMegatron, "job.framework.version",
     "Megatron core {version} lacks an option of this job: whole-iteration CUDA graphs came in "
     "0.14, NVFP4 in 0.15, Muon and HybridEP in 0.16; choose a later version",
     [](const Case& c) {
       const Job& job = c.job;
       const bool hybrid_ep = HasExperts(c) && job.routing.dispatcher == Dispatcher::kHybridEp;
       return Implies(job.kernels.cuda_graphs == CudaGraphs::kIteration, c.since(14)) &&
              Implies(job.precision.quantization == Quantization::kNvfp4, c.since(15)) &&
              Implies(job.optimizer.kind == OptimizerKind::kMuon || hybrid_ep, c.since(16));
     }},
    {"local_layers", kMegatron, "job.kernels.transformer_engine",
     "Megatron's own layers run only unfused attention and no FP8 or FP4; use Transformer "
     "Engine, or choose unfused attention in 16 bits",
     [](const Case& c) {
       return c.job.kernels.transformer_engine ||
              (!IsQuantized(c) && c.job.kernels.attention == AttentionBackend::kUnfused);
     }},
    {"precision_aware_adam", kMegatron, "job.optimizer.precision_aware",
     "the precision-aware optimizer is an Adam with FP32 or FP16 master weights; choose those, "
     "or turn it off",
     [](const Case& c) {
       const Optimizer& optimizer = c.job.optimizer;
       return Implies(optimizer.precision_aware, optimizer.kind == OptimizerKind::kAdam &&
                                                     optimizer.master_dtype != Dtype::kBf16);
     }},
    {"torch_fsdp_options", kMegatron, "job.framework.fsdp",
     "Torch FSDP2 needs untied embeddings, no FP16 and --no-gradient-accumulation-fusion; change "
     "those, or use Megatron-FSDP",
     [](const Case& c) {
       return c.job.framework.fsdp != FsdpKind::kTorch ||
              (!c.model.tied_embeddings && c.job.precision.dtype != Dtype::kFp16 &&
               !c.job.kernels.gradient_accumulation_fusion);
     }},
    {"te_loss", kMegatron, "job.kernels.loss",
     "from core 0.18 on Megatron refuses Transformer Engine's loss kernel; choose the native "
     "fusion (--cross-entropy-fusion-impl native)",
     [](const Case& c) { return !(c.job.kernels.loss == LossKernel::kTe && c.since(18)); }},
    {"deterministic_loss", kMegatron, "job.kernels.loss",
     "a fused loss is not deterministic; choose the unfused loss",
     [](const Case& c) {
       return Implies(c.job.kernels.deterministic, c.job.kernels.loss == LossKernel::kUnfused);
     }},
    {"rope_fusion", kMegatron, "job.kernels.rope_fusion",
     "RoPE fusion works with plain RoPE, under MLA only with YaRN, and never with sparse "
     "attention; turn it off (--no-rope-fusion)",
     [](const Case& c) {
       const Positions positions = c.model.positions;
       const bool rotary = positions == Positions::kRope || positions == Positions::kYarn;
       return Implies(c.job.kernels.rope_fusion && rotary, CanFuseRope(c.model));
     }},
    {"activation_fusion", kMegatron, "job.kernels.activation_fusion",
     "dense GeGLU blocks with biases have no fused activation; turn it off (--no-bias-gelu-fusion)",
     [](const Case& c) { return !c.job.kernels.activation_fusion || CanFuseActivation(c.model); }},
    {"mtp_positions", kMegatron, "model.positions",
     "multi-token prediction needs rotary positions or none (--position-embedding-type rope)",
     [](const Case& c) {
       return !(c.model.mtp_layers > 0 && c.model.positions == Positions::kLearned && c.since(17));
     }},
    {"expert_bias_fusion", kMegatron, "job.kernels.dropout_fusion",
     "grouped experts with biases exclude the bias-dropout fusion; turn it off "
     "(--no-bias-dropout-fusion)",
     [](const Case& c) {
       return Implies(c.job.routing.grouped_gemm && c.job.kernels.dropout_fusion,
                      EveryBlock<Moe>(c.model, [](const Moe& moe) { return !moe.expert.bias; }));
     }},
    {"shared_expert_bias", kMegatron, "model.layers",
     "shared experts cannot have biases; turn them off (--disable-bias-linear)",
     [](const Case& c) {
       return EveryBlock<Moe>(
           c.model, [](const Moe& moe) { return !moe.expert.bias || moe.shared_width == 0; });
     }},

    {"deepspeed_options", kDeepSpeed, "job.framework.name",
     "Megatron-DeepSpeed has no FP8 or FP4, Muon, precision-aware optimizer, CUDA graphs, DeepEP "
     "or HybridEP; drop that option, or plan for Megatron",
     [](const Case& c) {
       const Job& job = c.job;
       return !IsQuantized(c) && job.optimizer.kind != OptimizerKind::kMuon &&
              !job.optimizer.precision_aware && job.kernels.cuda_graphs == CudaGraphs::kNone &&
              job.routing.dispatcher < Dispatcher::kDeepEp;
     }},
    {"fsdp_options", kFsdp, "job.framework.name",
     "torchtitan has no FP16, delayed FP8 scaling, NVFP4, Muon or precision-aware optimizer; "
     "drop that option, or plan for Megatron",
     [](const Case& c) {
       const Job& job = c.job;
       return job.precision.dtype != Dtype::kFp16 && !job.optimizer.precision_aware &&
              job.precision.quantization != Quantization::kFp8Delayed &&
              job.precision.quantization != Quantization::kNvfp4 &&
              job.optimizer.kind != OptimizerKind::kMuon;
     }},
};

}  // namespace

constinit const RuleSet kJobRules = MakeRuleSet<kJobTable>();

}  // namespace meshplan::rules
