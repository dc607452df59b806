#include "core/model/model.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "core/base/limits.h"
#include "core/model/parameters.h"

namespace meshplan {
namespace {

constexpr int kMaxConvKernel = 64;

struct SizeRange {
  absl::string_view field;
  int64_t value;
  int64_t min;
  int64_t max;
};

absl::Status CheckSizes(absl::string_view block, std::initializer_list<SizeRange> sizes) {
  for (const SizeRange& size : sizes) {
    if (size.value >= size.min && size.value <= size.max) continue;
    const std::string cause =
        size.value == 0 ? "is missing or 0" : absl::StrCat(size.value, " is out of range");
    return BadInput(absl::StrCat("model.", block, size.field),
                    absl::StrCat(cause, "; give ", size.min, " to ", size.max));
  }
  return absl::OkStatus();
}

absl::Status CheckDivides(absl::string_view field, int divisor, int count, absl::string_view of) {
  if (count % divisor == 0) return absl::OkStatus();
  return BadInput(absl::StrCat("model.", field),
                  absl::StrCat(divisor, " does not divide the ", count, " ", of,
                               "; give a divisor of ", count));
}

absl::Status CheckBlock(std::monostate /*absent*/) { return absl::OkStatus(); }

absl::Status CheckBlock(const Attention& attention) {
  const int max_head_dim = limits::kWidth / std::max(attention.heads, 1);
  RETURN_IF_ERROR(
      CheckSizes("attention.", {{"heads", attention.heads, 1, limits::kHeads},
                                {"kv_heads", attention.kv_heads, 1, attention.heads},
                                {"head_dim", attention.head_dim, 1, max_head_dim},
                                {"window_tokens", attention.window_tokens,
                                 attention.chunked_window ? 1 : 0, limits::kSeqLength}}));
  return CheckDivides("attention.kv_heads", attention.kv_heads, attention.heads, "query heads");
}

absl::Status CheckBlock(const LatentAttention& mla) {
  const int max_head_dim = limits::kWidth / std::max(mla.heads, 1);
  const int needs_indexer = mla.indexer_heads > 0 ? 1 : 0;
  return CheckSizes("latent_attention.",
                    {{"heads", mla.heads, 1, limits::kHeads},
                     {"q_lora_rank", mla.q_lora_rank, 0, limits::kWidth},
                     {"kv_lora_rank", mla.kv_lora_rank, 1, limits::kWidth},
                     {"qk_nope_head_dim", mla.qk_nope_head_dim, 1, max_head_dim},
                     {"qk_rope_head_dim", mla.qk_rope_head_dim, 0, max_head_dim},
                     {"v_head_dim", mla.v_head_dim, 1, max_head_dim},
                     {"indexer_heads", mla.indexer_heads, 0, limits::kHeads},
                     {"indexer_head_dim", mla.indexer_head_dim, needs_indexer,
                      limits::kWidth / std::max(mla.indexer_heads, 1)},
                     {"sparse_top_k", mla.sparse_top_k, needs_indexer, limits::kSeqLength}});
}

absl::Status CheckBlock(const Mamba2& mamba) {
  RETURN_IF_ERROR(CheckSizes(
      "mamba2.", {{"heads", mamba.heads, 1, limits::kHeads},
                  {"head_dim", mamba.head_dim, 1, limits::kWidth / std::max(mamba.heads, 1)},
                  {"groups", mamba.groups, 1, mamba.heads},
                  {"state_dim", mamba.state_dim, 1, limits::kWidth / std::max(mamba.groups, 1)},
                  {"conv_kernel", mamba.conv_kernel, 1, kMaxConvKernel}}));
  return CheckDivides("mamba2.groups", mamba.groups, mamba.heads, "heads");
}

absl::Status CheckBlock(const GatedDeltaNet& net) {
  const int max_head_dim = limits::kWidth / std::max(net.value_heads, 1);
  RETURN_IF_ERROR(
      CheckSizes("gated_delta_net.", {{"value_heads", net.value_heads, 1, limits::kHeads},
                                      {"key_heads", net.key_heads, 1, net.value_heads},
                                      {"key_head_dim", net.key_head_dim, 1, max_head_dim},
                                      {"value_head_dim", net.value_head_dim, 1, max_head_dim},
                                      {"conv_kernel", net.conv_kernel, 1, kMaxConvKernel}}));
  return CheckDivides("gated_delta_net.key_heads", net.key_heads, net.value_heads, "value heads");
}

absl::Status CheckBlock(const Mlp& mlp) {
  return CheckSizes("mlp.", {{"width", mlp.width, 1, limits::kWidth}});
}

absl::Status CheckBlock(const Moe& moe) {
  const bool needs_shared = moe.shared_gate || moe.branch_norms;
  const bool grouped = moe.router_groups > 0;
  RETURN_IF_ERROR(CheckSizes(
      "moe.",
      {{"experts", moe.experts, 1, limits::kExperts},
       {"top_k", moe.top_k, 1, moe.experts},
       {"expert.width", moe.expert.width, 1, limits::kWidth},
       {"shared_width", moe.shared_width, needs_shared ? 1 : 0, limits::kWidth},
       {"latent_size", moe.latent_size, 0, limits::kWidth},
       {"router_groups", moe.router_groups, 0, moe.experts},
       {"router_group_top_k", moe.router_group_top_k, grouped ? 1 : 0, moe.router_groups}}));
  if (!grouped) return absl::OkStatus();
  return CheckDivides("moe.router_groups", moe.router_groups, moe.experts, "experts");
}

absl::Status CheckLayerKind(const LayerKind& kind) {
  if (kind.mixer.index() == 0 && kind.feed_forward.index() == 0) {
    return BadInput("model.layers", "a layer is empty; give it a mixer, a feed-forward or both");
  }
  const auto check = [](const auto& block) { return CheckBlock(block); };
  RETURN_IF_ERROR(std::visit(check, kind.mixer));
  return std::visit(check, kind.feed_forward);
}

absl::Status CheckLayerLists(const Model& model) {
  RETURN_IF_ERROR(CheckSizes("", {{"layers", std::ssize(model.layers), 1, limits::kLayers},
                                  {"mtp_layers", model.mtp_layers, 0, limits::kMtpLayers},
                                  {"mtp_block", std::ssize(model.mtp_block),
                                   model.mtp_layers > 0 ? 1 : 0, limits::kMtpLayers}}));
  if (model.kinds.size() > limits::kLayerKinds) {
    return BadInput("model.layers", absl::StrCat(model.kinds.size(), " distinct kinds of layer; ",
                                                 "at most ", limits::kLayerKinds, " are allowed"));
  }
  const auto unknown = [&](int kind) { return kind < 0 || kind >= std::ssize(model.kinds); };
  if (std::ranges::any_of(model.layers, unknown) || std::ranges::any_of(model.mtp_block, unknown)) {
    return BadInput("model.layers", "a layer is of no listed kind");
  }
  return absl::OkStatus();
}

absl::Status CheckLaunchValues(const Model& model) {
  if (!(model.rope_base > 0) || std::isinf(model.rope_base)) {
    return BadInput("model.rope_base", "give a finite number above 0, such as 10000");
  }
  if (!(model.rope_fraction >= 0 && model.rope_fraction <= 1)) {
    return BadInput("model.rope_fraction", "give a number from 0 to 1");
  }
  if (!(model.norm_epsilon >= 0 && model.norm_epsilon <= 1)) {
    return BadInput("model.norm_epsilon", "give a number from 0 to 1, such as 1e-5");
  }
  return absl::OkStatus();
}

absl::Status CheckParameterLimit(const Model& model) {
  const auto too_large = [&](const LayerKind& kind) {
    return CountLayerParameters(model, kind) > limits::kParameters / limits::kMtpLayers;
  };
  if (CountParameters(model).total <= limits::kParameters &&
      std::ranges::none_of(model.kinds, too_large)) {
    return absl::OkStatus();
  }
  return BadInput("model",
                  "is beyond the limit of 10^15 parameters, and a sixteenth of that in "
                  "one layer; check its widths and its expert count");
}

}  // namespace

absl::Status Validate(const Model& model) {
  const bool has_table = model.positions == Positions::kLearned;
  RETURN_IF_ERROR(CheckSizes("", {{"hidden_size", model.hidden_size, 1, limits::kWidth},
                                  {"vocab_size", model.vocab_size, 1, limits::kVocabulary},
                                  {"max_positions", model.max_positions, has_table ? 1 : 0,
                                   has_table ? limits::kSeqLength : INT32_MAX}}));
  RETURN_IF_ERROR(CheckLayerLists(model));
  for (const LayerKind& kind : model.kinds) RETURN_IF_ERROR(CheckLayerKind(kind));
  RETURN_IF_ERROR(CheckLaunchValues(model));
  return CheckParameterLimit(model);
}

}  // namespace meshplan
