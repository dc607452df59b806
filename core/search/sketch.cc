#include "core/search/sketch.h"

#include <algorithm>
#include <functional>
#include <limits>

namespace meshplan {
namespace {

// Both ends, and the first and last of those between them that hold the most layers.
std::vector<int> TellingRanks(const Layout& layout) {
  std::vector<int> layers(layout.pp);
  for (int chunk = 0; chunk < layout.chunks(); ++chunk) {
    layers[layout.rank_of_chunk(chunk)] += layout.chunk_layers[chunk];
  }
  int first = 0;
  int last = 0;
  for (int rank = 1; rank < layout.pp - 1; ++rank) {
    if (first == 0 || layers[rank] > layers[first]) first = rank;
    if (layers[rank] == layers[first]) last = rank;
  }
  std::vector<int> ranks = {0, first, last, layout.pp - 1};
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

Term& TermOf(const Use& use, std::vector<Term>& terms) {
  for (Term& term : terms) {
    if (term.unit == use.unit && term.treatment == use.treatment) return term;
  }
  return terms.emplace_back(Term{use.unit, use.treatment});
}

}  // namespace

PipelineSketch::PipelineSketch(const Units& units, int pp, const PipelineChoice& choice)
    : units_(units), pp_(pp), choice_(choice) {
  if (choice.splits.empty()) return;
  const int chunks = pp * choice.vpp;
  const Pipeline pipeline({choice.schedule, pp, choice.vpp, 2 * pp, pp});
  const std::vector<ChunkMemory> one_byte_each(chunks, {.kept_bytes = 1});
  in_flight_.resize(chunks);
  for (int rank = 0; rank < pp; ++rank) {
    const PeakMoment peak = pipeline.Peak(rank, one_byte_each);
    std::ranges::transform(in_flight_, peak.in_flight, in_flight_.begin(), std::plus());
    backward_chunks_.push_back(peak.backward ? peak.chunk : -1);
  }

  mean_.held_layers = mean_.fill_layers = std::numeric_limits<double>::infinity();
  for (const Split* split : choice.splits) {
    double held = 0;
    double fill = 0;
    for (int chunk = 0; chunk < chunks; ++chunk) {
      held += in_flight_[chunk] * (*split)[chunk];
      fill += std::max(pp - 1 - chunk, 0) * (*split)[chunk];
    }
    mean_.held_layers = std::min(mean_.held_layers, held / pp);
    mean_.fill_layers = std::min(mean_.fill_layers, fill / pp);
    mean_.longest_chunk = std::max(mean_.longest_chunk, std::ranges::max(*split));
  }
  for (const int microbatches : in_flight_) mean_.held_chunks += 1.0 * microbatches / pp;
  mean_.deepest = std::ranges::max(in_flight_);
}

RankSketch PipelineSketch::SketchRank(const Layout& layout, int rank) const {
  RankSketch sketch = {.rank = rank};
  sketch.terms.reserve(units_.count());
  for (int chunk = 0, first_layer = 0; chunk < layout.chunks();
       first_layer += layout.chunk_layers[chunk++]) {
    if (chunk < rank) {
      units_.ForEachUse(layout, chunk, first_layer,
                        [&](const Use& use) { TermOf(use, sketch.terms).fill += use.passes; });
    } else if (layout.rank_of_chunk(chunk) == rank) {
      sketch.deepest = std::max(sketch.deepest, in_flight_[chunk]);
      units_.ForEachUse(layout, chunk, first_layer, [&](const Use& use) {
        Term& term = TermOf(use, sketch.terms);
        term.passes += use.passes;
        term.copies += use.copies;
        // How much of a distributed input is kept depends on the mesh.
        if (use.unit != kCheckpointUnit || !layout.recompute.distribute_inputs) {
          term.held += use.passes * in_flight_[chunk];
        }
        if (chunk == backward_chunks_[rank]) sketch.running = use;
      });
    }
  }
  return sketch;
}

const std::vector<SplitSketch>& PipelineSketch::Splits(const Layout& layout) const {
  // Selective recompute changes what layers cost, not how they are treated.
  const Recompute recompute = layout.recompute.whole_layers() ? layout.recompute : Recompute();
  const std::scoped_lock lock(mutex_);
  std::vector<SplitSketch>& sketches = splits_[{recompute, layout.offload.activation_layers}];
  if (!sketches.empty()) return sketches;

  Layout sketched = {.pp = pp_, .recompute = recompute, .offload = layout.offload};
  PoolSpace::Apply(choice_, sketched);
  for (const Split* split : choice_.splits) {
    sketched.chunk_layers = *split;
    SplitSketch& sketch = sketches.emplace_back();
    for (const int rank : TellingRanks(sketched)) sketch.push_back(SketchRank(sketched, rank));
  }
  return sketches;
}

std::vector<Use> UsesOfWholeModel(const Units& units, const Model& model) {
  std::vector<Use> uses;
  units.ForEachUse({.chunk_layers = {model.layer_count()}}, 0, 0,
                   [&](const Use& use) { uses.push_back(use); });
  return uses;
}

}  // namespace meshplan
