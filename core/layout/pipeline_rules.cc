#include <algorithm>
#include <functional>
#include <numeric>
#include <variant>

#include "core/base/limits.h"
#include "core/layout/rule.h"
#include "core/layout/traits.h"

namespace meshplan::rules {
namespace {

int Microbatches(const Case& c) { return c.layout.microbatches(c.job.global_batch_size); }

bool IsInterleaved(const Case& c) {
  return c.layout.vpp > 1 && c.layout.schedule == Schedule::kOneFOneB;
}

constexpr Rule kPipelineTable[] = {
    {"chunk_count", kArithmetic, "layout.vpp", "PP {pp} x VPP {vpp} chunks are beyond the limit",
     [](const Case& c) { return int64_t{c.layout.pp} * c.layout.vpp <= limits::kChunks; }},
    {"vpp_needs_pp", kArithmetic, "layout.vpp layout.pp",
     "VPP {vpp} interleaves a pipeline, and PP 1 is none",
     [](const Case& c) { return c.layout.vpp == 1 || c.layout.pp > 1; }},
    {"schedule_in_framework", kAnyFramework, "layout.schedule",
     "the framework is not known to have this schedule; set has_zero_bubble or has_dual_pipe if "
     "yours does",
     [](const Case& c) {
       const Schedule schedule = c.layout.schedule;
       return Implies(schedule == Schedule::kZeroBubble, c.job.framework.has_zero_bubble) &&
              Implies(schedule == Schedule::kDualPipe, c.job.framework.has_dual_pipe);
     }},
    {"zero_bubble_shape", kArithmetic, "layout.vpp layout.pp",
     "the zero-bubble schedule needs a pipeline with one chunk a rank",
     [](const Case& c) {
       return c.layout.schedule != Schedule::kZeroBubble || (c.layout.vpp == 1 && c.layout.pp > 1);
     }},
    {"dual_pipe_shape", kArithmetic, "layout.vpp layout.pp job.global_batch_size",
     "DualPipe needs two chunks a rank and at least 2 x PP {pp} micro-batches; there are {vpp} "
     "and {microbatches}",
     [](const Case& c) {
       return c.layout.schedule != Schedule::kDualPipe ||
              (c.layout.vpp == 2 && Microbatches(c) >= 2 * c.layout.pp);
     }},
    {"microbatch_group_range", kArithmetic,
     "job.global_batch_size layout.microbatch_group_size layout.vpp layout.micro_batch_size",
     "interleaving runs micro-batches in groups of {microbatch_group_size}, which must be from PP "
     "{pp} to the {microbatches} micro-batches of a step",
     [](const Case& c) {
       const int group = c.layout.group_size();
       return !IsInterleaved(c) || (c.layout.pp <= group && group <= Microbatches(c));
     }},
    {"microbatch_group_remainder", kArithmetic,
     "job.global_batch_size layout.microbatch_group_size layout.vpp layout.micro_batch_size",
     "{microbatches} micro-batches in groups of {microbatch_group_size} leave a last group "
     "smaller than PP {pp}",
     [](const Case& c) {
       if (!IsInterleaved(c)) return true;
       const int rest = Microbatches(c) % c.layout.group_size();
       return rest == 0 || rest >= c.layout.pp;
     }},
    {"vpp_without_overlap", kMegatron, "layout.vpp layout.pp",
     "without overlapped pipeline traffic (--no-overlap-p2p-communication), interleaving needs PP "
     "3 or more",
     [](const Case& c) { return !IsInterleaved(c) || c.job.overlap.pp || c.layout.pp > 2; }},
    {"pattern_vpp", kMegatron, "layout.vpp",
     "hybrid models can be interleaved only from Megatron core 0.17 on",
     [](const Case& c) { return c.layout.vpp == 1 || c.since(17) || !IsPatternModel(c.model); }},
    {"deepspeed_vpp", kDeepSpeed, "layout.vpp", "DeepSpeed's pipeline does not interleave",
     [](const Case& c) { return !IsInterleaved(c); }},
    {"fsdp_microbatches", kFsdp, "job.global_batch_size layout.pp layout.microbatch_group_size",
     "PyTorch's schedules need at least PP {pp} micro-batches, and interleave in groups of PP",
     [](const Case& c) {
       return Microbatches(c) >= c.layout.pp &&
              Implies(IsInterleaved(c), c.layout.group_size() == c.layout.pp);
     }},
};

bool IsEven(const Case& c) {
  const std::vector<int>& split = c.layout.chunk_layers;
  return std::ranges::adjacent_find(split, std::not_equal_to()) == split.end();
}

bool MtpIsLast(const Case& c) {
  return c.model.mtp_layers == 0 || c.layout.chunk_with_mtp() == c.layout.chunks() - 1;
}

bool MtpFollowsDecoder(const Case& c) {
  const Layout& layout = c.layout;
  const int chunk = layout.chunk_with_mtp();
  if (chunk >= layout.chunks()) return false;
  return c.model.mtp_layers == 0 ||
         std::all_of(layout.chunk_layers.begin() + chunk + 1, layout.chunk_layers.end(),
                     [](int layers) { return layers == 0; });
}

bool ReusesIndex(const LayerKind& kind) {
  const auto* mla = std::get_if<LatentAttention>(&kind.mixer);
  return mla != nullptr && mla->sparse_top_k > 0 && mla->indexer_heads == 0;
}

bool ChunksStartWithIndexer(const Case& c) {
  if (std::ranges::none_of(c.model.kinds, ReusesIndex)) return true;
  int first = 0;
  for (const int layers : c.layout.chunk_layers) {
    if (layers > 0 && ReusesIndex(c.model.kinds[c.model.layers[first]])) return false;
    first += layers;
  }
  return true;
}

constexpr Rule kSplitTable[] = {
    {"split_vs_chunks", kArithmetic, "layout.chunk_layers",
     "PP {pp} x VPP {vpp} needs one layer count for each chunk, such as {balanced_split}",
     [](const Case& c) { return std::ssize(c.layout.chunk_layers) == c.layout.chunks(); }},
    {"split_vs_layers", kArithmetic, "layout.chunk_layers",
     "the chunks must hold the model's {layers} layers between them, as {balanced_split} does",
     [](const Case& c) {
       const std::vector<int>& split = c.layout.chunk_layers;
       return std::ranges::min(split) >= 0 &&
              std::accumulate(split.begin(), split.end(), int64_t{0}) == c.model.layer_count();
     }},
    {"mtp_after_decoder", kArithmetic, "layout.mtp_chunk",
     "the MTP layers need a chunk that no decoder layer follows; choose the last",
     MtpFollowsDecoder},
    {"mtp_in_last_chunk_of_rank", kMegatron, "layout.mtp_chunk",
     "the MTP layers must be in their rank's last chunk, and before Megatron core 0.16 or in a "
     "hybrid model in the very last; choose the last",
     [](const Case& c) {
       return MtpIsLast(c) || (c.layout.chunk_with_mtp() >= c.layout.chunks() - c.layout.pp &&
                               c.since(16) && !IsPatternModel(c.model));
     }},
    {"mtp_beside_mixers", kMegatron, "job.framework.version",
     "with sparse attention or gated delta-net, Megatron core {version} crashes on MTP layers that "
     "share a chunk with decoder layers; drop MTP, or choose core 0.18",
     [](const Case& c) {
       return c.model.mtp_layers == 0 || CanCopyLayerForMtp(c.model, c.job.framework.version) ||
              c.layout.chunk_with_mtp() >= std::ssize(c.layout.chunk_layers) ||
              c.layout.chunk_layers[c.layout.chunk_with_mtp()] == 0;
     }},
    {"shared_index_vs_split", kMegatron, "layout.chunk_layers",
     "a sparse-attention layer can reuse only an index of its own chunk; start every chunk at a "
     "layer with an indexer",
     ChunksStartWithIndexer},
    {"pattern_split", kMegatron, "layout.chunk_layers",
     "before core 0.17 Megatron splits hybrid models only evenly; choose a PP that divides the "
     "{layers} layers",
     [](const Case& c) { return c.since(17) || IsEven(c) || !IsPatternModel(c.model); }},
    {"deepspeed_split", kDeepSpeed, "layout.chunk_layers",
     "Megatron-DeepSpeed cannot be given an uneven split; choose a PP that divides the {layers} "
     "layers",
     [](const Case& c) { return IsEven(c) && MtpIsLast(c); }},
};

}  // namespace

constinit const RuleSet kPipelineRules = MakeRuleSet<kPipelineTable>();
constinit const RuleSet kSplitRules = MakeRuleSet<kSplitTable>();

}  // namespace meshplan::rules
