#include "core/base/limits.h"
#include "core/layout/options.h"
#include "core/layout/rule.h"

namespace meshplan::rules {
namespace {

bool IsTorchFsdp(const Case& c) { return c.job.framework.fsdp == FsdpKind::kTorch; }

// Megatron-FSDP switches it on, whatever the stage.
bool HasDistributedOptimizer(const Case& c) {
  return !IsTorchFsdp(c) && (c.layout.zero_stage >= 1 || UsesFsdp(c.job, c.layout));
}

bool OffloadsActivations(const Layout& layout) {
  return layout.offload.activation_layers > 0 || layout.offload.modules != 0;
}

bool RankOrderWorks(const Case& c) {
  const Layout& layout = c.layout;
  if (!layout.pp_before_dp || layout.pp == 1) return true;
  // A dense model's launch leaves ETP at Megatron's default, which is TP.
  const bool follows_tp = layout.etp == 1 && c.model.Find<Moe>() == nullptr;
  return (follows_tp ? layout.tp : layout.etp * layout.ep) == layout.tp * layout.cp;
}

constexpr Rule kMeshTable[] = {
    {"gpus_vs_cluster", kAnyFramework, "layout.gpus",
     "{gpus} GPUs are more than the cluster's {max_gpus}",
     [](const Case& c) { return c.cluster.max_gpus == 0 || c.layout.gpus <= c.cluster.max_gpus; }},
    {"pipeline_depth", kArithmetic, "layout.pp", "PP {pp} is beyond the limit",
     [](const Case& c) { return c.layout.pp <= limits::kPipelineRanks; }},
    {"gpus_vs_tp_cp_pp", kArithmetic, "layout.gpus layout.tp layout.pp layout.cp",
     "TP {tp} x CP {cp} x PP {pp} does not divide {gpus} GPUs",
     [](const Case& c) {
       return Divides(int64_t{c.layout.tp} * c.layout.cp * c.layout.pp, c.layout.gpus);
     }},
    {"gpus_vs_etp_ep_pp", kArithmetic, "layout.ep layout.etp layout.pp layout.gpus",
     "ETP {etp} x EP {ep} x PP {pp} does not divide {gpus} GPUs",
     [](const Case& c) {
       return Divides(int64_t{c.layout.etp} * c.layout.ep * c.layout.pp, c.layout.gpus);
     }},
    {"batch_vs_micro_batch_dp", kArithmetic, "job.global_batch_size layout.micro_batch_size",
     "micro-batch {micro_batch_size} x DP {dp} does not divide the global batch of "
     "{global_batch_size}",
     [](const Case& c) {
       return Divides(int64_t{c.layout.micro_batch_size} * c.layout.dp(), c.job.global_batch_size);
     }},
    {"shard_replicas_vs_dp", kArithmetic, "layout.shard_replicas",
     "{shard_replicas} copies of the sharded state must divide both DP {dp} x CP {cp} and the "
     "experts' DP",
     [](const Case& c) {
       const Layout& layout = c.layout;
       return layout.shard_replicas == 1 ||
              (Divides(layout.shard_replicas, int64_t{layout.dp()} * layout.cp) &&
               (c.model.Find<Moe>() == nullptr ||
                Divides(layout.shard_replicas, layout.expert_dp())));
     }},
    {"offloaded_layers", kArithmetic, "layout.offload.activation_layers",
     "the activations of at least one of the {layers} layers must stay on the GPU; offload fewer",
     [](const Case& c) { return c.layout.offload.activation_layers < c.model.layer_count(); }},

    {"rank_order", kMegatron, "layout.pp_before_dp",
     "numbering PP before DP (--use-tp-pp-dp-mapping) needs ETP {etp} x EP {ep} to equal TP {tp} "
     "x CP {cp}; use the usual order",
     RankOrderWorks},
    {"needs_distributed_optimizer", kMegatron, "layout.zero_stage",
     "the precision-aware optimizer, optimizer offload and hybrid sharding need the distributed "
     "optimizer; choose ZeRO 1 (--use-distributed-optimizer)",
     [](const Case& c) {
       const Layout& layout = c.layout;
       return Implies(c.job.optimizer.precision_aware || layout.offload.optimizer_fraction > 0 ||
                          layout.shard_replicas > 1,
                      HasDistributedOptimizer(c));
     }},
    {"quantized_params_vs_zero", kMegatron, "layout.zero_stage",
     "quantized weights (--fp8-param-gather) need the distributed optimizer or Megatron-FSDP; "
     "choose ZeRO 1 (--use-distributed-optimizer)",
     [](const Case& c) {
       return Implies(c.job.precision.quantized_params, HasDistributedOptimizer(c));
     }},
    {"fsdp_vs_pp", kMegatron, "layout.zero_stage layout.pp",
     "Megatron's FSDPs, and so ZeRO 2 and 3, have no pipeline; choose PP 1, or ZeRO 1 without FSDP",
     [](const Case& c) { return c.layout.pp == 1 || !UsesFsdp(c.job, c.layout); }},
    {"torch_fsdp_layout", kMegatron, "layout.zero_stage layout.ep",
     "Torch FSDP2 needs ZeRO 2 or 3, and EP 1",
     [](const Case& c) {
       return Implies(IsTorchFsdp(c), c.layout.zero_stage >= 2 && c.layout.ep == 1);
     }},
    {"custom_fsdp_fusion", kMegatron, "job.kernels.gradient_accumulation_fusion",
     "Megatron core 0.13 cannot fuse gradient accumulation under ZeRO 2 or 3; turn it off "
     "(--no-gradient-accumulation-fusion)",
     [](const Case& c) {
       return c.since(14) || c.layout.zero_stage < 2 || !c.job.kernels.gradient_accumulation_fusion;
     }},
    {"muon_sharding", kMegatron, "layout.zero_stage",
     "Muon works with neither FSDP nor hybrid sharding; choose plain ZeRO 0 or 1",
     [](const Case& c) {
       return c.job.optimizer.kind != OptimizerKind::kMuon ||
              (!UsesFsdp(c.job, c.layout) && c.layout.shard_replicas == 1);
     }},
    {"sgd_sharding", kMegatron, "layout.zero_stage",
     "the distributed optimizer, and so Megatron-FSDP, cannot hold SGD's state; choose ZeRO 0",
     [](const Case& c) {
       return c.job.optimizer.kind != OptimizerKind::kSgd || !HasDistributedOptimizer(c);
     }},
    {"optimizer_offload", kMegatron, "layout.offload.optimizer_fraction",
     "optimizer offload needs Adam, and with quantized weights the delayed FP8 recipe",
     [](const Case& c) {
       const Precision& precision = c.job.precision;
       return c.layout.offload.optimizer_fraction == 0 ||
              (c.job.optimizer.kind == OptimizerKind::kAdam &&
               Implies(precision.quantized_params,
                       precision.quantization == Quantization::kFp8Delayed));
     }},
    {"activation_offload", kMegatron, "layout.offload",
     "activation offload needs Megatron core 0.16 or later and Transformer Engine",
     [](const Case& c) {
       return !OffloadsActivations(c.layout) || (c.since(16) && c.job.kernels.transformer_engine);
     }},
    {"layer_offload", kMegatron, "layout.offload.activation_layers",
     "offloading whole layers needs PP 1, no offloaded modules and no CUDA graphs of layers",
     [](const Case& c) {
       const CudaGraphs graphs = c.job.kernels.cuda_graphs;
       return c.layout.offload.activation_layers == 0 ||
              (c.layout.pp == 1 && c.layout.offload.modules == 0 &&
               (graphs == CudaGraphs::kNone || graphs == CudaGraphs::kIteration));
     }},
    {"module_offload", kMegatron, "layout.offload.modules",
     "attn_proj can be offloaded only with core_attn, which keeps the same tensor; add core_attn",
     [](const Case& c) {
       const uint16_t modules = c.layout.offload.modules;
       return Implies(modules & kOffloadAttnProj, modules & kOffloadCoreAttn);
     }},

    {"deepspeed_pipeline", kDeepSpeed, "layout.pp",
     "DeepSpeed's pipeline excludes ZeRO 2 and 3, context parallelism, experts and the "
     "PP-before-DP "
     "order",
     [](const Case& c) {
       const Layout& layout = c.layout;
       return layout.pp == 1 || (layout.zero_stage <= 1 && layout.cp == 1 &&
                                 c.model.Find<Moe>() == nullptr && !layout.pp_before_dp);
     }},
    {"deepspeed_experts", kDeepSpeed, "layout.zero_stage layout.ep",
     "DeepSpeed's experts need ZeRO 2 or less, and an EP {ep} that divides DP {dp}",
     [](const Case& c) {
       return c.model.Find<Moe>() == nullptr ||
              (c.layout.zero_stage <= 2 && Divides(c.layout.ep, c.layout.dp()));
     }},
    {"deepspeed_replicated_state", kDeepSpeed, "layout.zero_stage",
     "without ZeRO, DeepSpeed keeps FP32 master weights only for FP16 weights with FP16 gradients",
     [](const Case& c) {
       const Precision& precision = c.job.precision;
       return c.layout.zero_stage > 0 ||
              (precision.dtype != Dtype::kBf16 && precision.grad_dtype == precision.dtype);
     }},
    {"deepspeed_sharding", kDeepSpeed, "layout.zero_stage",
     "DeepSpeed needs ZeRO 3 for hybrid sharding and partial optimizer offload, needs ZeRO 1 for "
     "any optimizer offload, and offloads no activations",
     [](const Case& c) {
       const Layout& layout = c.layout;
       const double offloaded = layout.offload.optimizer_fraction;
       const bool partial = offloaded > 0 && offloaded < 1;
       return Implies(layout.shard_replicas > 1 || partial, layout.zero_stage == 3) &&
              Implies(offloaded > 0, layout.zero_stage >= 1) && !OffloadsActivations(layout);
     }},
    {"fsdp_zero_stage", kFsdp, "layout.zero_stage",
     "FSDP has ZeRO 2 and 3, and torchtitan replicates (ZeRO 0) only under plain data parallelism",
     [](const Case& c) {
       const Layout& layout = c.layout;
       const bool replicable = (layout.dp() == layout.gpus && layout.ep == 1) ||
                               c.cluster.device.architecture == Architecture::kTpu;
       return layout.zero_stage >= 2 ||
              (layout.zero_stage == 0 && replicable && layout.shard_replicas == 1);
     }},
    {"fsdp_expert_mesh", kFsdp, "layout.ep layout.etp",
     "torchtitan's experts take all of TP {tp} x CP {cp} and a part of one shard group, or with "
     "EP 1 have ETP equal to TP",
     [](const Case& c) {
       const Layout& layout = c.layout;
       if (layout.ep == 1) return layout.etp == layout.tp || c.model.Find<Moe>() == nullptr;
       return Divides(int64_t{layout.tp} * layout.cp, int64_t{layout.etp} * layout.ep);
     }},
    {"fsdp_offload", kFsdp, "layout.offload",
     "torchtitan offloads neither optimizer state alone nor activations, and numbers DP before PP",
     [](const Case& c) { return c.layout.offload == Offload{} && !c.layout.pp_before_dp; }},
};

}  // namespace

constinit const RuleSet kMeshRules = MakeRuleSet<kMeshTable>();

}  // namespace meshplan::rules
