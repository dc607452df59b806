#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/base/status.h"

// The small languages inside flag values. Errors name `flag`.
namespace meshplan::megatron {

// A Python list expression such as "([0]*3+[1]*58)". It is parsed, never evaluated as code.
absl::StatusOr<std::vector<int>> ParseLayerList(absl::string_view flag, absl::string_view text);
std::string FormatLayerList(std::span<const int> list);

// A pipeline layout such as "Et*3|(t*4|)*14t*2mL", as the letters of each stage.
absl::StatusOr<std::vector<std::string>> ParseStages(absl::string_view flag,
                                                     absl::string_view text);
// `mtp_layers` letters go to `mtp_chunk`.
std::string FormatStages(std::span<const int> chunk_layers, int mtp_chunk, int mtp_layers);

// A hybrid model's pattern such as "M-M*-|M-M*-/*E/*E".
struct HybridPattern {
  std::string layers;         // one letter a layer
  std::vector<int> segments;  // the layers between bars
  std::string mtp_block;      // the letters of one MTP depth
  int mtp_layers = 0;
};
absl::StatusOr<HybridPattern> ParseHybridPattern(absl::string_view flag, absl::string_view text);

// The pattern that Megatron core up to 0.16 derives from the shares of attention and MLP layers.
std::string HybridPatternFromRatios(int layers, double attention_ratio, double mlp_ratio);

}  // namespace meshplan::megatron
