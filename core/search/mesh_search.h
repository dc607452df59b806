#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "core/search/appraiser.h"
#include "core/search/effort.h"
#include "core/search/findings.h"

namespace meshplan {

// Findings that several threads add to. Each prunes against a copy of its own, without a lock.
class SharedFindings {
 public:
  explicit SharedFindings(Findings& findings) : findings_(findings) {}

  struct Copy {
    Findings findings{0};
    int version = -1;
  };

  void Refresh(Copy& copy);
  void Offer(const Candidate& candidate);

 private:
  std::mutex mutex_;
  Findings& findings_;
  std::atomic<int> version_ = 0;
};

// Branch and bound within one mesh after another, on one thread.
class MeshSearch {
 public:
  MeshSearch(const SharedCosts& costs, int gpus, const Aim& aim, SharedFindings& shared,
             Effort& effort);

  // Tightens `bound`, and returns how many schedules it had to replay.
  int Explore(const Mesh& mesh, Point& bound);

  // Of the fastest layout that fits, or 0.
  double best_step_seconds() const;

 private:
  // Each step down costs more, and gives a tighter bound.
  enum class Depth { kPipeline, kSplit };

  struct Node {
    Point bound;
    Branch branch;
    Depth depth;
  };

  bool Wants(const Point& bound) const { return known_.findings.Wants(aim_, bound, family_); }
  auto LessPromising() const {
    return [this](const Node& a, const Node& b) {
      return aim_.Priority(a.bound) > aim_.Priority(b.bound);
    };
  }
  void Push(const Node& node);
  Node Pop();

  Point SplitBound(const SplitSketch& split, const Point& known) const;
  Point FloorSplits(int pipeline);
  void PushRecomputes(int pipeline);
  void PushSplits(const Node& pipeline);
  bool Evaluate(const Node& node);

  const PoolSpace& space_;
  Appraiser appraiser_;
  const Aim& aim_;
  SharedFindings& shared_;
  Effort& effort_;
  SharedFindings::Copy known_;

  Mesh mesh_;
  Family family_ = {};
  std::vector<std::vector<Point>> floors_;  // by pipeline and split, for any recompute form
  std::vector<Node> heap_;
};

}  // namespace meshplan
