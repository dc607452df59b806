#include "core/search/sketch.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

#include "core/estimate/schedule.h"

namespace meshplan {
namespace {

// Both ends, and the first and last of those between them that hold the most layers. Ascending.
absl::InlinedVector<int, 4> TellingRanks(const PipelineShape& shape, const ChunkLayers& split) {
  absl::InlinedVector<int, 4> ranks = {0, 0, 0, shape.pp - 1};
  int most_layers = -1;
  for (int rank = 1; rank < shape.pp - 1; ++rank) {
    int layers = 0;
    for (int round = 0; round < shape.vpp; ++round)
      layers += split[ChunkOfRank(shape, rank, round)];
    if (layers > most_layers) ranks[1] = rank;
    if (layers >= most_layers) ranks[2] = rank;
    most_layers = std::max(most_layers, layers);
  }
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

Term& TermOf(const Use& use, Terms& terms) {
  for (Term& term : terms) {
    if (term.unit == use.unit && term.treatment == use.treatment) return term;
  }
  return terms.emplace_back(Term{use.unit, use.treatment});
}

}  // namespace

PipelineSketch::PipelineSketch(const Units& units, int pp, const PipelineChoice& choice)
    : units_(units), shape_{choice.schedule, pp, choice.vpp, 2 * pp, pp}, choice_(choice) {
  if (choice.splits.empty()) return;
  const int chunks = pp * choice.vpp;
  const Pipeline pipeline(shape_);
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
      held += in_flight_[chunk] * split->chunk_layers[chunk];
      fill += std::max(pp - 1 - chunk, 0) * split->chunk_layers[chunk];
    }
    mean_.held_layers = std::min(mean_.held_layers, held / pp);
    mean_.fill_layers = std::min(mean_.fill_layers, fill / pp);
    mean_.longest_chunk = std::max(mean_.longest_chunk, std::ranges::max(split->chunk_layers));
  }
  for (const int microbatches : in_flight_) mean_.held_chunks += 1.0 * microbatches / pp;
  mean_.deepest = std::ranges::max(in_flight_);
}

void PipelineSketch::AddChunk(const Layout& layout, int chunk, int first_layer,
                              RankSketch& sketch) const {
  sketch.deepest = std::max(sketch.deepest, in_flight_[chunk]);
  units_.ForEachUse(layout, chunk, first_layer, [&](const Use& use) {
    Term& term = TermOf(use, sketch.terms);
    term.passes += use.passes;
    term.copies += use.copies;
    // How much of a distributed input is kept depends on the mesh.
    if (use.unit != kCheckpointUnit || !layout.recompute.distribute_inputs) {
      term.held += use.passes * in_flight_[chunk];
    }
    if (chunk == backward_chunks_[sketch.rank]) sketch.running = use;
  });
}

SplitSketch PipelineSketch::SketchSplit(const Layout& layout) const {
  const ChunkLayers& split = layout.chunk_layers;
  std::vector<int> first_layers(split.size());
  std::exclusive_scan(split.begin(), split.end(), first_layers.begin(), 0);

  const auto ranks = TellingRanks(shape_, split);
  SplitSketch sketch;
  sketch.reserve(ranks.size());
  Terms fill;
  int filled = 0;
  for (const int rank : ranks) {
    for (; filled < rank; ++filled) {
      units_.ForEachUse(layout, filled, first_layers[filled],
                        [&](const Use& use) { TermOf(use, fill).fill += use.passes; });
    }
    sketch.push_back({.rank = rank, .terms = fill});
    for (int round = 0; round < shape_.vpp; ++round) {
      const int chunk = ChunkOfRank(shape_, rank, round);
      AddChunk(layout, chunk, first_layers[chunk], sketch.back());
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

  Layout sketched = {.pp = shape_.pp, .recompute = recompute, .offload = layout.offload};
  PoolSpace::Apply(choice_, sketched);
  for (const Split* split : choice_.splits) {
    split->ApplyTo(sketched);
    sketches.push_back(SketchSplit(sketched));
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
