#include <algorithm>
#include <optional>

#include "core/frameworks/megatron/patterns.h"
#include "core/frameworks/megatron/writer.h"

namespace meshplan::megatron {
namespace {

// The layers of each of a rank's chunks, if they all have as many.
std::optional<int> ChunkSizeOf(const Layout& layout, int rank) {
  for (int chunk = rank; chunk < layout.chunks(); chunk += layout.pp) {
    if (layout.chunk_layers[chunk] != layout.chunk_layers[rank]) return std::nullopt;
  }
  return layout.chunk_layers[rank];
}

// An even split, or one in which only the first and last ranks differ from the others.
bool WriteByEnds(const Layout& layout, LaunchBuilder& out) {
  const int last_rank = layout.pp - 1;
  // With no rank between them, the last takes what the first leaves.
  const std::optional<int> usual = ChunkSizeOf(layout, std::min(1, last_rank));
  for (int rank = 1; rank < last_rank; ++rank) {
    if (ChunkSizeOf(layout, rank) != usual) return false;
  }
  const std::optional<int> first = ChunkSizeOf(layout, 0);
  const std::optional<int> last = ChunkSizeOf(layout, last_rank);
  if (!usual || !first || !last) return false;
  if (first != usual) out.Add("--decoder-first-pipeline-num-layers", *first * layout.vpp);
  if (last != usual) out.Add("--decoder-last-pipeline-num-layers", *last * layout.vpp);
  return true;
}

// An even split in which the embedding, the loss or both take the place of a layer.
bool WriteBySlots(const Layout& layout, LaunchBuilder& out) {
  const std::vector<int>& split = layout.chunk_layers;
  const int slots = std::ranges::max(split);
  if (split.front() < slots - 1 || split.back() < slots - 1 ||
      !std::all_of(split.begin() + 1, split.end() - 1, [&](int size) { return size == slots; })) {
    return false;
  }
  out.AddIf(split.front() < slots, "--account-for-embedding-in-pipeline-split");
  out.AddIf(split.back() < slots, "--account-for-loss-in-pipeline-split");
  return true;
}

}  // namespace

void WriteSplit(const Model& model, const Layout& layout, LaunchBuilder& out) {
  const bool mtp_is_last = model.mtp_layers == 0 || layout.chunk_with_mtp() == layout.chunks() - 1;
  if (mtp_is_last && std::ranges::min(layout.chunk_layers) > 0 &&
      (WriteByEnds(layout, out) || WriteBySlots(layout, out))) {
    if (layout.vpp > 1) out.Add("--num-virtual-stages-per-pipeline-rank", layout.vpp);
    return;
  }
  out.Add("--pipeline-model-parallel-layout",
          FormatStages(layout.chunk_layers, layout.chunk_with_mtp(), model.mtp_layers));
}

}  // namespace meshplan::megatron
