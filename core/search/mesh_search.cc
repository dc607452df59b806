#include "core/search/mesh_search.h"

#include <algorithm>

namespace meshplan {

void SharedFindings::Refresh(Copy& copy) {
  if (copy.version == version_) return;
  const std::scoped_lock lock(mutex_);
  copy.findings = findings_;
  copy.version = version_;
}

void SharedFindings::Offer(const Candidate& candidate) {
  const std::scoped_lock lock(mutex_);
  if (findings_.Offer(candidate)) ++version_;
}

MeshSearch::MeshSearch(const SharedCosts& costs, int gpus, const Aim& aim, SharedFindings& shared,
                       Effort& effort)
    : space_(costs.space()), appraiser_(costs, gpus), aim_(aim), shared_(shared), effort_(effort) {}

int MeshSearch::Explore(const Mesh& mesh, Point& bound) {
  shared_.Refresh(known_);
  mesh_ = mesh;
  family_ = space_.FamilyOf(mesh);
  if (!Wants(bound) || effort_.ShouldStop()) return 0;

  appraiser_.SetMesh(mesh);
  bound = appraiser_.MeshBound();
  if (!Wants(bound)) return 0;
  heap_.clear();
  const size_t pipelines = appraiser_.pipelines().size();
  floors_.resize(std::max(floors_.size(), pipelines));
  for (size_t i = 0; i < pipelines; ++i) PushRecomputes(static_cast<int>(i));
  int replays = 0;
  while (!heap_.empty() && !effort_.stopped()) {
    const Node node = Pop();
    if (!Wants(node.bound)) continue;
    if (node.depth == Depth::kPipeline) {
      PushSplits(node);
    } else if (Evaluate(node)) {
      ++replays;
    }
  }
  return replays;
}

void MeshSearch::Push(const Node& node) {
  if (!Wants(node.bound)) return;
  heap_.push_back(node);
  std::ranges::push_heap(heap_, LessPromising());
}

MeshSearch::Node MeshSearch::Pop() {
  std::ranges::pop_heap(heap_, LessPromising());
  const Node node = heap_.back();
  heap_.pop_back();
  return node;
}

Point MeshSearch::SplitBound(const SplitSketch& split, const Point& known) const {
  const auto wanted = [&](const Point& bound) { return Wants(WorstOfBoth(bound, known)); };
  return WorstOfBoth(appraiser_.SplitBound(split, wanted), known);
}

// Returns a bound on those of the pipeline's layouts that are still wanted.
Point MeshSearch::FloorSplits(int pipeline) {
  appraiser_.SetPipelineAlone(pipeline);
  const Point of_any_split = appraiser_.PipelineBound();
  Point least = kWorstPoint;
  if (!Wants(of_any_split)) return least;
  floors_[pipeline].clear();
  for (const SplitSketch& split : appraiser_.splits()) {
    const Point& floor = floors_[pipeline].emplace_back(SplitBound(split, of_any_split));
    if (Wants(floor)) least = BestOfBoth(least, floor);
  }
  return least;
}

void MeshSearch::PushRecomputes(int pipeline) {
  if (!appraiser_.AllowsPipeline(pipeline)) return;
  const Point floor = FloorSplits(pipeline);
  if (floor == kWorstPoint) return;
  const int recomputes = appraiser_.pipelines()[pipeline].choice().recomputes;
  for (Branch branch = {.pipeline = pipeline}; branch.recompute < recomputes; ++branch.recompute) {
    if (!space_.AllowsRecompute(mesh_, branch.recompute)) continue;
    appraiser_.SetPipeline(branch);
    const Point bound = WorstOfBoth(appraiser_.PipelineBound(), floor);
    const Point of_longer_blocks = {bound.sample_seconds, floor.bytes};
    if (space_.StartsEverLongerBlocks(branch.recompute) && !Wants(of_longer_blocks)) break;
    Push({bound, branch, Depth::kPipeline});
  }
}

void MeshSearch::PushSplits(const Node& pipeline) {
  Branch branch = pipeline.branch;
  appraiser_.SetPipeline(branch);
  for (const SplitSketch& split : appraiser_.splits()) {
    const Point known = WorstOfBoth(pipeline.bound, floors_[branch.pipeline][branch.split]);
    if (Wants(known)) Push({SplitBound(split, known), branch, Depth::kSplit});
    ++branch.split;
  }
}

// Returns whether it came to a replay.
bool MeshSearch::Evaluate(const Node& node) {
  appraiser_.SetLayout(node.branch);
  Point bound = {appraiser_.LeastSampleSeconds(), node.bound.bytes};
  if (!Wants(bound)) return false;
  bound.bytes = appraiser_.RequiredBytes();
  if (!Wants(bound) || effort_.ShouldStop()) return false;
  // An offload that the user did not name is proposed only if the host has room for it.
  if (space_.pins().try_offload && appraiser_.OverfillsHost()) return false;

  const Candidate candidate = {
      {appraiser_.SampleSeconds(), bound.bytes}, mesh_, node.branch, family_};
  if (known_.findings.Offer(candidate)) shared_.Offer(candidate);
  return true;
}

double MeshSearch::best_step_seconds() const {
  const std::vector<Candidate>& front = known_.findings.front();
  return front.empty() ? 0 : front[0].point.sample_seconds * front[0].mesh.global_batch_size;
}

}  // namespace meshplan
