#include "core/search/views.h"

#include <algorithm>
#include <tuple>

namespace meshplan {
namespace {

// A shortlist leaves the rest of its rows to other meshes.
constexpr int kMostFrontRows = 7;
// Two rows of one count are worth showing if their memory differs by this share.
constexpr double kNotableSaving = 0.05;
// On one mesh they differ only in detail, such as one more recomputed layer, so it takes more.
constexpr double kSameMeshFactor = 3;

// Lower is better.
double Score(Objective objective, const Row& row) {
  const Point& point = row.candidate.point;
  switch (objective) {
    case Objective::kCost:
      return point.sample_seconds * row.count->gpus();
    case Objective::kHeadroom:
      return static_cast<double>(point.bytes - row.count->budget_bytes());
    case Objective::kSpeed:
      break;
  }
  return point.sample_seconds;
}

void SortRows(Objective objective, std::vector<Row>& rows) {
  std::ranges::sort(rows, {}, [objective](const Row& row) {
    return std::tuple(row.pareto_rank, Score(objective, row), row.candidate.point,
                      row.count->gpus(), row.count->pool(), row.candidate);
  });
}

using Shelf = const std::vector<Candidate>& (Findings::*)() const;

std::vector<Row> RowsWithin(std::span<const double> horizons, std::span<const CountSearch> counts,
                            Shelf shelf) {
  std::vector<Row> rows;
  for (size_t i = 0; i < counts.size(); ++i) {
    for (const Candidate& candidate : (counts[i].findings().*shelf)()) {
      if (candidate.point.sample_seconds <= horizons[i]) rows.push_back({&counts[i], candidate});
    }
  }
  return rows;
}

std::vector<Row> FrontRows(std::span<const double> horizons, std::span<const CountSearch> counts) {
  std::vector<Row> rows = RowsWithin(horizons, counts, &Findings::front);
  std::erase_if(rows, [&](const Row& row) { return IsDominated(row, counts); });
  return rows;
}

// The first rows, up to a shortlist's length, that are not `alike` to one already taken.
template <class Alike>
void TakeUnlike(std::span<const Row> offered, Alike alike, std::vector<Row>& taken) {
  for (const Row& row : offered) {
    if (taken.size() == kShortlistRows) return;
    if (std::ranges::none_of(taken, [&](const Row& other) {
          return row.count == other.count && alike(row.candidate, other.candidate);
        })) {
      taken.push_back(row);
    }
  }
}

std::vector<Row> Thinned(std::span<const Row> front) {
  for (double saving = kNotableSaving;; saving *= 1.5) {
    const auto close_in_memory = [saving](const Candidate& a, const Candidate& b) {
      const auto [less, more] = std::minmax(a.point.bytes, b.point.bytes);
      const double notable = a.mesh == b.mesh ? kSameMeshFactor * saving : saving;
      return static_cast<double>(less) > (1 - notable) * static_cast<double>(more);
    };
    std::vector<Row> rows;
    TakeUnlike(front, close_in_memory, rows);
    if (rows.size() <= kMostFrontRows || saving > 1) return rows;
  }
}

std::vector<Row> ShortlistRows(Objective objective, std::span<const double> horizons,
                               std::span<const CountSearch> counts) {
  std::vector<Row> front = FrontRows(horizons, counts);
  std::vector<Row> leaders = RowsWithin(horizons, counts, &Findings::leaders);
  SortRows(objective, front);
  SortRows(objective, leaders);
  std::vector<Row> rows = Thinned(front);
  TakeUnlike(
      leaders, [](const Candidate& a, const Candidate& b) { return a.family == b.family; }, rows);
  return rows;
}

// Each count's fastest layout, or the smallest that is within its horizon.
std::vector<Row> PerCountRows(std::span<const double> horizons,
                              std::span<const CountSearch> counts) {
  std::vector<Row> rows;
  for (size_t i = 0; i < counts.size(); ++i) {
    const Candidate* best = counts[i].fastest();
    for (const Candidate& candidate : counts[i].findings().front()) {
      if (candidate.point.sample_seconds <= horizons[i]) best = &candidate;
    }
    if (best != nullptr) rows.push_back({&counts[i], *best});
  }
  return rows;
}

}  // namespace

bool IsDominated(const Row& row, std::span<const CountSearch> counts) {
  return std::ranges::any_of(counts, [&](const CountSearch& count) {
    if (count.gpus() > row.count->gpus()) return false;
    return count.gpus() < row.count->gpus() ? count.findings().Matches(row.candidate.point)
                                            : count.findings().Dominates(row.candidate.point);
  });
}

std::vector<double> Horizons(const SearchProblem& problem, std::span<const CountSearch> counts) {
  // Under the cost objective, the slowdown is one of GPU-seconds.
  const auto weight = [&](const CountSearch& count) {
    return problem.objective == Objective::kCost ? count.gpus() : 1;
  };
  double best = kUnbounded;
  for (const CountSearch& count : counts) {
    if (count.fastest() == nullptr) continue;
    best = std::min(best, count.fastest()->point.sample_seconds * weight(count));
  }

  std::vector<double> horizons;
  const double slack = 1 + problem.max_slowdown;
  for (const CountSearch& count : counts) {
    double& horizon = horizons.emplace_back(0);
    if (count.fastest() == nullptr) continue;
    const double own = count.fastest()->point.sample_seconds;
    if (problem.view == View::kFront) {
      horizon = kUnbounded;
    } else if (problem.view == View::kShortlist && own * weight(count) <= best * slack) {
      horizon = std::max(own, best * slack / weight(count));
    } else if (problem.view == View::kPerCount && problem.objective == Objective::kHeadroom) {
      horizon = own * slack;
    }
  }
  return horizons;
}

std::vector<Row> PickRows(const SearchProblem& problem, std::span<const CountSearch> counts) {
  const std::vector<double> horizons = Horizons(problem, counts);
  if (problem.view == View::kFront) return FrontRows(horizons, counts);
  if (problem.view == View::kPerCount) return PerCountRows(horizons, counts);
  return ShortlistRows(problem.objective, horizons, counts);
}

void RankRows(Objective objective, std::span<const CountSearch> counts, std::vector<Row>& rows) {
  for (Row& row : rows) row.pareto_rank = IsDominated(row, counts) ? 2 : 1;
  SortRows(objective, rows);
}

}  // namespace meshplan
