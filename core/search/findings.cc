#include "core/search/findings.h"

#include <algorithm>
#include <tuple>

namespace meshplan {

bool Findings::Offer(const Candidate& candidate) {
  if (candidate.point.bytes <= budget_bytes_) {
    const bool on_front = OfferToFront(candidate);
    return OfferToLeaders(candidate) || on_front;
  }
  if (smallest_miss_ && std::tie(smallest_miss_->point.bytes, *smallest_miss_) <=
                            std::tie(candidate.point.bytes, candidate)) {
    return false;
  }
  smallest_miss_ = candidate;
  return true;
}

// The front is a staircase: as time rises, memory falls.
bool Findings::OfferToFront(const Candidate& candidate) {
  const auto slower = std::ranges::upper_bound(front_, candidate);
  if (slower != front_.begin() && slower[-1].point.bytes <= candidate.point.bytes) return false;
  const auto smaller = std::find_if(slower, front_.end(), [&](const Candidate& other) {
    return other.point.bytes < candidate.point.bytes;
  });
  front_.insert(front_.erase(slower, smaller), candidate);
  return true;
}

bool Findings::OfferToLeaders(const Candidate& candidate) {
  auto replaced = std::ranges::find(leaders_, candidate.family, &Candidate::family);
  if (replaced == leaders_.end() && leaders_.size() == kShortlistRows) --replaced;
  if (replaced != leaders_.end()) {
    if (*replaced <= candidate) return false;
    leaders_.erase(replaced);
  }
  leaders_.insert(std::ranges::upper_bound(leaders_, candidate), candidate);
  return true;
}

// A bound that only ties with what is known is still wanted: a simpler layout may hide behind it.
bool Findings::Wants(const Aim& aim, const Point& bound, const Family& family) const {
  if (aim.everything) return true;
  if (aim.smallest_within_bytes) {
    return bound.bytes <= *aim.smallest_within_bytes &&
           (!smallest_miss_ ||
            std::tie(bound.bytes, bound.sample_seconds) <=
                std::tie(smallest_miss_->point.bytes, smallest_miss_->point.sample_seconds));
  }
  if (bound.bytes > budget_bytes_) return false;
  if (front_.empty() || bound <= front_.front().point) return true;
  if (bound.sample_seconds <= aim.horizon_seconds &&
      (!Dominates(bound) || (aim.leaders && CouldLead(bound.sample_seconds, family)))) {
    return true;
  }
  return std::ranges::any_of(aim.rivals, [&](const Point& rival) {
    return bound.NoWorseThan(rival) && !Dominates(rival);
  });
}

bool Findings::CouldLead(double sample_seconds, const Family& family) const {
  for (const Candidate& leader : leaders_) {
    if (leader.point.sample_seconds >= sample_seconds) return true;
    if (leader.family == family) return false;
  }
  return leaders_.size() < kShortlistRows;
}

const Point* Findings::SmallestWithin(double sample_seconds) const {
  const auto slower = std::ranges::upper_bound(
      front_, sample_seconds, {}, [](const Candidate& step) { return step.point.sample_seconds; });
  return slower == front_.begin() ? nullptr : &slower[-1].point;
}

bool Findings::Matches(const Point& point) const {
  const Point* step = SmallestWithin(point.sample_seconds);
  return step != nullptr && step->NoWorseThan(point);
}

bool Findings::Dominates(const Point& point) const {
  const Point* step = SmallestWithin(point.sample_seconds);
  return step != nullptr && step->NoWorseThan(point) && *step != point;
}

}  // namespace meshplan
