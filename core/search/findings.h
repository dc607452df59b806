#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "core/search/space.h"

namespace meshplan {

inline constexpr int kShortlistRows = 10;

// A layout's figures, or a lower bound on those of many. Time is by the sample, so that global
// batches compare.
struct Point {
  double sample_seconds = 0;
  int64_t bytes = 0;

  bool NoWorseThan(const Point& other) const {
    return sample_seconds <= other.sample_seconds && bytes <= other.bytes;
  }

  auto operator<=>(const Point&) const = default;
};

inline constexpr Point kWorstPoint = {std::numeric_limits<double>::infinity(),
                                      std::numeric_limits<int64_t>::max()};

// From bounds on two sets, one on their union; and from two bounds on one set, a tighter one.
inline Point BestOfBoth(const Point& a, const Point& b) {
  return {std::min(a.sample_seconds, b.sample_seconds), std::min(a.bytes, b.bytes)};
}
inline Point WorstOfBoth(const Point& a, const Point& b) {
  return {std::max(a.sample_seconds, b.sample_seconds), std::max(a.bytes, b.bytes)};
}

// A layout that has been estimated. The order is total: fastest first, then smallest, then
// simplest.
struct Candidate {
  Point point;
  Mesh mesh;
  Branch branch;
  Family family = {};

  auto operator<=>(const Candidate&) const = default;
};

// What a pass over one GPU count must find, besides the fastest layout that fits.
struct Aim {
  double horizon_seconds = 0;  // the front, as far as this time a sample
  bool leaders = false;        // the leaders, as far as the same
  std::vector<Point> rivals;   // a layout that dominates each of these, where there is one
  // In place of all that: the smallest layout, if it needs no more than this.
  std::optional<int64_t> smallest_within_bytes;
  bool everything = false;  // no bound rules anything out

  // What to look at first has the lowest.
  double Priority(const Point& bound) const {
    return smallest_within_bytes ? static_cast<double>(bound.bytes) : bound.sample_seconds;
  }
};

// The best layouts of one GPU count so far. They do not depend on the order of the offers.
class Findings {
 public:
  explicit Findings(int64_t budget_bytes) : budget_bytes_(budget_bytes) {}

  // Returns whether it changed anything.
  bool Offer(const Candidate& candidate);

  // Whether a layout of this family, no better than `bound`, could change what `aim` asks for.
  bool Wants(const Aim& aim, const Point& bound, const Family& family) const;

  // Whether a layout that fits matches `point` in time and memory; and whether it also beats it.
  bool Matches(const Point& point) const;
  bool Dominates(const Point& point) const;

  // The undominated layouts that fit, fastest first. Of exact equals, only the simplest.
  const std::vector<Candidate>& front() const { return front_; }

  // The fastest layout that fits of each family, for as many families as a shortlist has rows.
  const std::vector<Candidate>& leaders() const { return leaders_; }

  // The least memory of any layout over the budget.
  const std::optional<Candidate>& smallest_miss() const { return smallest_miss_; }

 private:
  bool OfferToFront(const Candidate& candidate);
  bool OfferToLeaders(const Candidate& candidate);
  bool CouldLead(double sample_seconds, const Family& family) const;
  const Point* SmallestWithin(double sample_seconds) const;

  int64_t budget_bytes_;
  std::vector<Candidate> front_;
  std::vector<Candidate> leaders_;
  std::optional<Candidate> smallest_miss_;
};

}  // namespace meshplan
