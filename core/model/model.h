#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "core/base/status.h"

// What is trained. proto/meshplan/v1/model.proto documents the fields of the same names.
namespace meshplan {

enum class Activation { kSwiGlu, kGeGlu, kQuickGeGlu, kGelu, kRelu, kSquaredRelu };
enum class Norm { kRms, kLayer, kLayerNoBias };
enum class NormPlacement { kPre, kPost, kSandwich, kShared };
enum class QkNorm { kNone, kPerHead, kFullWidth };
enum class Positions { kRope, kYarn, kLearned, kAlibi, kNone };

// A gated activation has two first matrices.
constexpr bool IsGated(Activation activation) { return activation <= Activation::kQuickGeGlu; }

struct Attention {
  int heads = 0;
  int kv_heads = 0;
  int head_dim = 0;
  bool qkv_bias = false;
  bool output_bias = false;
  QkNorm qk_norm = QkNorm::kNone;
  int window_tokens = 0;  // 0: all earlier tokens
  bool chunked_window = false;
  bool sinks = false;
  bool output_gate = false;
  bool keys_as_values = false;

  bool operator==(const Attention&) const = default;
};

struct LatentAttention {
  int heads = 0;
  int q_lora_rank = 0;  // 0: Q is not compressed
  int kv_lora_rank = 0;
  int qk_nope_head_dim = 0;
  int qk_rope_head_dim = 0;
  int v_head_dim = 0;
  bool latent_norms = true;
  int sparse_top_k = 0;   // 0: dense attention
  int indexer_heads = 0;  // 0: an earlier layer's choice is reused
  int indexer_head_dim = 0;

  bool operator==(const LatentAttention&) const = default;
};

struct Mamba2 {
  int heads = 0;
  int head_dim = 0;
  int state_dim = 0;
  int groups = 0;
  int conv_kernel = 4;

  bool operator==(const Mamba2&) const = default;
};

struct GatedDeltaNet {
  int key_heads = 0;
  int value_heads = 0;
  int key_head_dim = 0;
  int value_head_dim = 0;
  int conv_kernel = 4;

  bool operator==(const GatedDeltaNet&) const = default;
};

struct Mlp {
  int width = 0;
  Activation activation = Activation::kSwiGlu;
  bool bias = false;

  bool operator==(const Mlp&) const = default;
};

struct Moe {
  int experts = 0;
  int top_k = 0;
  Mlp expert;
  int shared_width = 0;
  bool shared_gate = false;
  bool branch_norms = false;
  int latent_size = 0;  // 0: tokens travel at the hidden size
  bool router_bias = false;
  bool sigmoid_scores = false;
  bool score_before_top_k = false;
  bool balancing_bias = false;
  int router_groups = 0;  // 0: no group limit
  int router_group_top_k = 0;

  bool operator==(const Moe&) const = default;
};

using Mixer = std::variant<std::monostate, Attention, LatentAttention, Mamba2, GatedDeltaNet>;
using FeedForward = std::variant<std::monostate, Mlp, Moe>;

struct LayerKind {
  Mixer mixer;
  FeedForward feed_forward;
  NormPlacement norm_placement = NormPlacement::kPre;
  bool parallel_residual = false;

  bool operator==(const LayerKind&) const = default;
};

struct Model {
  std::string name;
  std::string family;
  int hidden_size = 0;
  int vocab_size = 0;
  Norm norm = Norm::kRms;
  Positions positions = Positions::kRope;
  int max_positions = 0;  // 0: no limit
  bool tied_embeddings = false;
  bool embedding_norm = false;

  // Each distinct layer stands once in `kinds`, so that its cost is worked out once.
  std::vector<LayerKind> kinds;
  std::vector<int> layers;  // indices into `kinds`, first layer to last

  int mtp_layers = 0;
  std::vector<int> mtp_block;  // the layers of one depth; never empty when mtp_layers > 0
  bool mtp_shared_weights = false;

  // These change no figure; launches need them.
  double rope_base = 10000;
  double rope_fraction = 1;
  double norm_epsilon = 1e-5;
  std::vector<std::string> other_traits;

  int layer_count() const { return static_cast<int>(layers.size()); }

  // The index of `kind` in `kinds`, where it is added if it is new.
  int Intern(const LayerKind& kind) {
    for (size_t i = 0; i < kinds.size(); ++i) {
      if (kinds[i] == kind) return static_cast<int>(i);
    }
    kinds.push_back(kind);
    return static_cast<int>(kinds.size()) - 1;
  }

  void AddLayers(const LayerKind& kind, int count) {
    if (count > 0) layers.insert(layers.end(), count, Intern(kind));
  }

  // The first block of this type in any layer, or null.
  template <class Block>
  const Block* Find() const {
    for (const LayerKind& kind : kinds) {
      const Block* block = nullptr;
      if constexpr (std::is_constructible_v<Mixer, Block>) {
        block = std::get_if<Block>(&kind.mixer);
      } else {
        block = std::get_if<Block>(&kind.feed_forward);
      }
      if (block != nullptr) return block;
    }
    return nullptr;
  }

  bool operator==(const Model&) const = default;
};

// Refuses sizes that are missing, inconsistent or beyond core/base/limits.h. Everything downstream
// relies on it.
absl::Status Validate(const Model& model);

}  // namespace meshplan
