#pragma once

#include <span>
#include <vector>

#include "core/search/count_search.h"

// Picks the rows of each view from what the counts have found.
namespace meshplan {

struct Row {
  const CountSearch* count = nullptr;
  Candidate candidate;
  int pareto_rank = 0;

  bool operator==(const Row& other) const {
    return count == other.count && candidate == other.candidate;
  }
};

// Whether some count has found a layout that is no worse in time, memory and GPUs, and better in
// one of them.
bool IsDominated(const Row& row, std::span<const CountSearch> counts);

// For each count, the time a sample up to which the view reads its front. It follows from the
// counts' fastest layouts.
std::vector<double> Horizons(const SearchProblem& problem, std::span<const CountSearch> counts);

// The rows of the problem's view, unranked.
std::vector<Row> PickRows(const SearchProblem& problem, std::span<const CountSearch> counts);

// Sets the ranks, and sorts by rank and then by the objective.
void RankRows(Objective objective, std::span<const CountSearch> counts, std::vector<Row>& rows);

}  // namespace meshplan
