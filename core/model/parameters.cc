#include "core/model/parameters.h"

#include <variant>

#include "core/base/limits.h"

namespace meshplan {
namespace {

// Counts each block of a model. Routed experts are counted in full, or only as many as a token
// meets.
class BlockCounter {
 public:
  BlockCounter(const Model& model, bool active_only)
      : hidden_(model.hidden_size),
        vectors_per_norm_(model.norm == Norm::kLayer ? 2 : 1),
        active_only_(active_only) {}

  int64_t HiddenNorm() const { return vectors_per_norm_ * hidden_; }

  int64_t Layer(const LayerKind& kind) const {
    const int blocks = (kind.mixer.index() > 0 ? 1 : 0) + (kind.feed_forward.index() > 0 ? 1 : 0);
    const int norms = kind.norm_placement == NormPlacement::kShared     ? 1
                      : kind.norm_placement == NormPlacement::kSandwich ? 2 * blocks
                                                                        : blocks;
    return std::visit(*this, kind.mixer) + std::visit(*this, kind.feed_forward) +
           norms * HiddenNorm();
  }

  int64_t operator()(std::monostate /*absent*/) const { return 0; }

  int64_t operator()(const Attention& attention) const {
    const int64_t queries = int64_t{attention.heads} * attention.head_dim;
    const int64_t keys = int64_t{attention.kv_heads} * attention.head_dim;
    const int64_t projected =
        queries * (attention.output_gate ? 2 : 1) + keys * (attention.keys_as_values ? 1 : 2);
    const int64_t normed = attention.qk_norm == QkNorm::kFullWidth ? queries + keys
                           : attention.qk_norm == QkNorm::kPerHead ? int64_t{2} * attention.head_dim
                                                                   : 0;
    return Linear(hidden_, projected, attention.qkv_bias) +
           Linear(queries, hidden_, attention.output_bias) + vectors_per_norm_ * normed +
           (attention.sinks ? attention.heads : 0);
  }

  int64_t operator()(const LatentAttention& mla) const {
    const int64_t heads = mla.heads;
    const int64_t query_input = mla.q_lora_rank > 0 ? mla.q_lora_rank : hidden_;
    const int64_t down = hidden_ * (mla.q_lora_rank + mla.kv_lora_rank + mla.qk_rope_head_dim);
    const int64_t up = query_input * heads * (mla.qk_nope_head_dim + mla.qk_rope_head_dim) +
                       mla.kv_lora_rank * heads * (mla.qk_nope_head_dim + mla.v_head_dim);
    const int64_t normed = mla.latent_norms ? mla.q_lora_rank + mla.kv_lora_rank : 0;
    // The indexer's queries, its one key with a LayerNorm, and a weight for each of its heads.
    const int64_t indexer = query_input * mla.indexer_heads * mla.indexer_head_dim +
                            (hidden_ + 2) * mla.indexer_head_dim + hidden_ * mla.indexer_heads;
    return down + up + heads * mla.v_head_dim * hidden_ + vectors_per_norm_ * normed +
           (mla.indexer_heads > 0 ? indexer : 0);
  }

  int64_t operator()(const Mamba2& mamba) const {
    const int64_t inner = int64_t{mamba.heads} * mamba.head_dim;
    const int64_t convolved = inner + int64_t{2} * mamba.groups * mamba.state_dim;  // x, B and C
    const int64_t input = hidden_ * (inner + convolved + mamba.heads);              // z, those, dt
    const int64_t scalars = int64_t{3} * mamba.heads;  // A, D and dt's bias
    return input + convolved * (mamba.conv_kernel + 1) + scalars + inner + inner * hidden_;
  }

  int64_t operator()(const GatedDeltaNet& net) const {
    const int64_t values = int64_t{net.value_heads} * net.value_head_dim;
    const int64_t convolved = int64_t{2} * net.key_heads * net.key_head_dim + values;
    const int64_t scalars = int64_t{2} * net.value_heads;  // projected: a and b; held: A, dt's bias
    return hidden_ * (convolved + values + scalars) + convolved * net.conv_kernel + scalars +
           net.value_head_dim + values * hidden_;
  }

  int64_t operator()(const Mlp& mlp) const { return MlpOn(hidden_, mlp); }

  int64_t operator()(const Moe& moe) const {
    Mlp shared = moe.expert;
    shared.width = moe.shared_width;
    const int64_t expert = MlpOn(moe.latent_size > 0 ? moe.latent_size : hidden_, moe.expert);
    // A norm before the experts and one after each branch; the router scales its input and output.
    const int64_t branches = 3 * HiddenNorm() + hidden_ + moe.experts;
    return expert * (active_only_ ? moe.top_k : moe.experts) +
           Linear(hidden_, moe.experts, moe.router_bias) + 2 * hidden_ * moe.latent_size +
           (shared.width > 0 ? MlpOn(hidden_, shared) : 0) + (moe.shared_gate ? hidden_ : 0) +
           (moe.branch_norms ? branches : 0);
  }

 private:
  static int64_t Linear(int64_t inputs, int64_t outputs, bool bias) {
    return (inputs + (bias ? 1 : 0)) * outputs;
  }

  static int64_t MlpOn(int64_t inputs, const Mlp& mlp) {
    return (IsGated(mlp.activation) ? 2 : 1) * Linear(inputs, mlp.width, mlp.bias) +
           Linear(mlp.width, inputs, mlp.bias);
  }

  int64_t hidden_;
  int64_t vectors_per_norm_;
  bool active_only_;
};

int64_t CountModel(const Model& model, bool active_only) {
  const BlockCounter counter(model, active_only);
  const int64_t rows = int64_t{model.vocab_size} * (model.tied_embeddings ? 1 : 2) +
                       (model.positions == Positions::kLearned ? model.max_positions : 0);
  int64_t count = rows * model.hidden_size + (model.embedding_norm ? 2 : 1) * counter.HiddenNorm();
  for (const int kind : model.layers) {
    count += counter.Layer(model.kinds[kind]);
    // Validate relies on this stop: 2048 layers of the largest sizes would overflow.
    if (count > limits::kParameters) break;
  }
  return count;
}

}  // namespace

ParameterCount CountParameters(const Model& model) {
  return {.total = CountModel(model, /*active_only=*/false),
          .active = CountModel(model, /*active_only=*/true)};
}

int64_t CountLayerParameters(const Model& model, const LayerKind& kind) {
  return BlockCounter(model, /*active_only=*/false).Layer(kind);
}

}  // namespace meshplan
