#pragma once

#include <algorithm>
#include <vector>

#include "core/layout/layout.h"
#include "core/model/model.h"

namespace meshplan {

// A unit is a piece of the model that a chunk holds whole: a layer of one kind, or one of these.
enum EndUnit : int {
  kEmbeddingTableUnit,
  kEmbeddingUnit,
  kCheckpointUnit,  // a layer input that whole-layer recompute keeps
  kFinalNormUnit,
  kMtpProjectionUnit,
  kOutputMatrixUnit,
  kLossUnit,
  kEndUnits,
};

constexpr int UnitOfKind(int kind) { return kEndUnits + kind; }

enum class Treatment {
  kPlain,       // with the layout's selective recompute and offloaded modules
  kRecomputed,  // whole
  kOffloaded,   // whole
};
inline constexpr int kTreatments = 3;

struct Use {
  int unit = 0;
  Treatment treatment = Treatment::kPlain;
  int passes = 1;  // times that a micro-batch goes through it
  int copies = 1;  // sets of its weights
};

// Says which units each chunk of a layout holds.
class Units {
 public:
  explicit Units(const Model& model);

  int count() const { return UnitOfKind(kinds_); }

  // Layers of `kind` among the layers [begin, end).
  int LayersOf(int kind, int begin, int end) const {
    return before_[end * kinds_ + kind] - before_[begin * kinds_ + kind];
  }

  // Calls `visit(Use)` for the chunk whose first layer is `begin`, roughly in the order of the
  // forward pass: layers treated alike are taken kind by kind.
  template <class Visitor>
  void ForEachUse(const Layout& layout, int chunk, int begin, Visitor visit) const {
    const int end = begin + layout.chunk_layers[chunk];
    const bool last = chunk == layout.chunks() - 1;
    const bool has_mtp = model_.mtp_layers > 0;
    if (chunk == 0) {
      visit(Use{kEmbeddingTableUnit});
      visit(Use{kEmbeddingUnit});
    }
    VisitLayers(layout, begin, end, visit);
    // MTP needs the final norm's output, so then the norm goes with the last layer.
    if (has_mtp ? end == model_.layer_count() && end > begin : last) visit(Use{kFinalNormUnit});
    if (has_mtp && chunk == layout.chunk_with_mtp()) VisitMtp(layout, chunk, visit);
    if (last) {
      if (!model_.tied_embeddings || chunk > 0) visit(Use{kOutputMatrixUnit});
      visit(Use{.unit = kLossUnit, .passes = 1 + model_.mtp_layers});
    }
  }

 private:
  template <class Visitor>
  void VisitLayers(const Layout& layout, int begin, int end, Visitor& visit) const {
    const auto visit_range = [&](int from, int to, Treatment treatment) {
      for (int kind = 0; from < to && kind < kinds_; ++kind) {
        const int layers = LayersOf(kind, from, to);
        if (layers > 0) visit(Use{UnitOfKind(kind), treatment, layers, layers});
      }
    };
    const Recompute& recompute = layout.recompute;
    const bool uniform = recompute.method == RecomputeMethod::kUniform;
    const int treated =
        std::min(end - begin, uniform                    ? end
                              : recompute.whole_layers() ? recompute.layers
                                                         : layout.offload.activation_layers);
    if (recompute.whole_layers() && treated > 0) {
      const int step = uniform ? std::max(recompute.layers, 1) : 1;
      visit(Use{.unit = kCheckpointUnit, .passes = (treated - 1) / step + 1});
    }
    visit_range(begin, begin + treated,
                recompute.whole_layers() ? Treatment::kRecomputed : Treatment::kOffloaded);
    visit_range(begin + treated, end, Treatment::kPlain);
  }

  template <class Visitor>
  void VisitMtp(const Layout& layout, int chunk, Visitor& visit) const {
    const int depths = model_.mtp_layers;
    const int copies = model_.mtp_shared_weights ? 1 : depths;
    // Block recompute passes MTP layers by.
    const bool recomputed = layout.recompute.method == RecomputeMethod::kUniform;
    if (chunk > 0) visit(Use{kEmbeddingTableUnit});
    visit(Use{kMtpProjectionUnit, Treatment::kPlain, depths, copies});
    if (recomputed) visit(Use{.unit = kCheckpointUnit, .passes = depths});
    for (const int kind : model_.mtp_block) {
      visit(Use{UnitOfKind(kind), recomputed ? Treatment::kRecomputed : Treatment::kPlain, depths,
                copies});
    }
  }

  const Model& model_;
  int kinds_;
  std::vector<int> before_;  // [layer][kind]: layers of that kind before it
};

}  // namespace meshplan
