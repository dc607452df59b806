#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/frameworks/megatron/flags.h"
#include "core/frameworks/megatron/writer.h"

namespace meshplan::megatron {
namespace {

// Which of Megatron's two YaRNs heed a flag. MLA's takes only some of the settings.
enum class Heeded { kAlways, kByAnyYarn, kByPlainYarn };

struct TraitFlag {
  absl::string_view trait;  // if it ends in a space, a number follows, which is the flag's value
  absl::string_view flag;
  Heeded heeded = Heeded::kAlways;
};

constexpr TraitFlag kTraitFlags[] = {
    {"RoPE scaling 'llama3' by 8", "--use-rope-scaling"},  // pretrain_gpt.py has no other factor
    {"norm weights centred on zero", "--apply-layernorm-1p"},
    {"router weights scaled by ", "--moe-router-topk-scaling-factor"},
    {"gated units clamped at ", "--activation-func-clamp-value"},
    {"gated units offset by ", "--glu-linear-offset"},
    {"RoPE scaling 'yarn' by ", "--rotary-scaling-factor", Heeded::kByAnyYarn},
    {"YaRN mscale ", "--mscale", Heeded::kByAnyYarn},
    {"YaRN mscale_all_dim ", "--mscale-all-dim", Heeded::kByAnyYarn},
    {"YaRN beta_fast ", "--yarn-beta-fast", Heeded::kByPlainYarn},
    {"YaRN beta_slow ", "--yarn-beta-slow", Heeded::kByPlainYarn},
    {"YaRN original_max_position_embeddings ", "--yarn-original-max-position-embeddings",
     Heeded::kByPlainYarn},
    {"YaRN without truncation", "--no-yarn-correction-range-round-to-int", Heeded::kByPlainYarn},
};

bool IsHeeded(Heeded heeded, const Model& model, int version) {
  if (heeded == Heeded::kAlways) return true;
  if (model.Find<LatentAttention>() != nullptr) return heeded == Heeded::kByAnyYarn;
  return version >= 19 && model.mtp_layers == 0;  // otherwise plain RoPE is launched
}

bool WriteTrait(absl::string_view trait, const Model& model, LaunchBuilder& out) {
  for (const auto& [words, flag, heeded] : kTraitFlags) {
    absl::string_view value = trait;
    if (!absl::ConsumePrefix(&value, words) || !IsHeeded(heeded, model, out.version())) continue;
    if (words.back() == ' ' ? !ParseNumber(value) : !value.empty()) continue;
    value.empty() ? out.AddOrKeep(flag, {}) : out.AddOrKeep(flag, {value});
    return true;
  }
  return false;
}

}  // namespace

void WriteOtherTraits(const Model& model, LaunchBuilder& out) {
  for (const std::string& trait : model.other_traits) {
    if (!WriteTrait(trait, model, out)) {
      out.Unexpressed(absl::StrCat("the flags leave out a trait of the model: ", trait));
    }
  }
}

}  // namespace meshplan::megatron
