#include "core/search/search.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <deque>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/limits.h"
#include "core/base/numbers.h"
#include "core/search/choices.h"
#include "core/search/count_search.h"
#include "core/search/nearest_miss.h"
#include "core/search/views.h"

namespace meshplan {
namespace {

// A search of more counts than this keeps no meshes between its passes, to bound its memory.
constexpr int kMostCountsKeptListed = 8;

absl::Status ValidateProblem(const SearchProblem& problem) {
  size_t counts = 0;
  for (const Pool& pool : problem.pools) {
    counts += pool.gpu_counts.size();
    for (const int gpus : pool.gpu_counts) {
      if (gpus >= 1 && gpus <= limits::kGpus) continue;
      return BadInput("gpus", absl::StrCat(gpus, " is out of range; give 1 to ", limits::kGpus));
    }
    RETURN_IF_ERROR(Validate(problem.space, pool.job));
    Warnings unused;  // the caller decides how strictly the framework judges the job itself
    RETURN_IF_ERROR(CheckJob(pool.job, pool.cluster, /*lenient=*/true, unused));
  }
  if (counts == 0 || counts > limits::kGpuCounts) {
    return BadInput("gpus", absl::StrCat("a search takes 1 to ", limits::kGpuCounts,
                                         " GPU counts, not ", counts));
  }
  if (!(problem.max_slowdown >= 0 && problem.max_slowdown <= 100)) {
    return BadInput("max_slowdown", "give a share from 0 to 100, such as 0.25 for 25%");
  }
  if (!(problem.batch_tolerance >= 0 && problem.batch_tolerance <= 1)) {
    return BadInput("batch_tolerance", "give a share from 0 to 1, such as 0.1 for 10%");
  }
  return absl::OkStatus();
}

// One search. The first pass finds each count's fastest layout, which tells how much more the view
// needs; later passes find only that.
class Searcher {
 public:
  Searcher(const SearchProblem& problem, const SearchHooks& hooks)
      : problem_(problem), effort_(hooks) {
    for (int pool = 0; pool < std::ssize(problem.pools); ++pool) {
      pools_.emplace_back(problem, pool);
      for (const int gpus : problem.pools[pool].gpu_counts)
        counts_.emplace_back(pools_[pool], gpus);
    }
  }

  absl::StatusOr<SearchResult> Run() {
    FindRows();
    SearchResult result;
    const bool any_legal = std::ranges::any_of(counts_, &CountSearch::layouts);
    if (!any_legal && !effort_.stopped()) return counts_.front().WhyNoneIsLegal();
    if (rows_.empty() && problem_.find_nearest_miss)
      result.nearest_miss = FindNearestMiss(pools_, counts_, effort_);
    Report(result);
    return result;
  }

 private:
  // Gives count i the pass `aims[i]`, if it has one.
  void ExploreAll(std::span<const std::optional<Aim>> aims, double share) {
    const auto passes = std::ranges::count_if(aims, [](auto& aim) { return aim.has_value(); });
    tbb::parallel_for(size_t{0}, counts_.size(), [&](size_t i) {
      if (!aims[i]) return;
      counts_[i].Explore(*aims[i], share / static_cast<double>(passes), effort_);
      if (counts_.size() > kMostCountsKeptListed) counts_[i].Shrink();
    });
  }

  void FindRows() {
    std::vector<std::optional<Aim>> aims(counts_.size(), Aim{.everything = problem_.exhaustive});
    const double first_share = problem_.exhaustive || problem_.view == View::kPerCount ? 1 : 0.3;
    ExploreAll(aims, first_share);
    if (!problem_.exhaustive) ExploreAll(AimsAtHorizons(), 1 - first_share);
    rows_ = PickRows(problem_, counts_);
    if (!problem_.exhaustive && problem_.view == View::kPerCount) SettleRanks();
    RankRows(problem_.objective, counts_, rows_);
  }

  std::vector<std::optional<Aim>> AimsAtHorizons() const {
    std::vector<std::optional<Aim>> aims;
    for (const double horizon : Horizons(problem_, counts_)) {
      std::optional<Aim>& aim = aims.emplace_back();
      if (horizon == 0) continue;
      aim = {.horizon_seconds = horizon, .leaders = problem_.view == View::kShortlist};
    }
    return aims;
  }

  // A count's best layout may be dominated by one that is not the best of its own count. Larger
  // counts are asked first, since they are likeliest to settle the most.
  void SettleRanks() {
    std::vector<Row> open = rows_;
    for (size_t i = counts_.size(); i-- > 0;) {
      CountSearch& count = counts_[i];
      if (count.fastest() == nullptr) continue;
      Aim aim;
      const auto within_reach = [&](const Row& row) {
        return row.count != &count && row.count->gpus() >= count.gpus() &&
               row.candidate.point.sample_seconds >= count.fastest()->point.sample_seconds;
      };
      std::erase_if(open,
                    [&](const Row& row) { return within_reach(row) && IsDominated(row, counts_); });
      for (const Row& row : open) {
        if (within_reach(row)) aim.rivals.push_back(row.candidate.point);
      }
      if (aim.rivals.empty()) continue;
      count.Explore(aim, 0, effort_);
      count.Shrink();
    }
  }

  CountResult ResultOf(const CountSearch& count, std::span<const Plan> plans) const {
    CountResult result = {.pool = count.pool(), .gpus = count.gpus()};
    if (count.fastest() != nullptr) {
      result.outcome = CountOutcome::kFits;
      const auto row = std::ranges::find(rows_, Row{&count, *count.fastest()});
      if (row != rows_.end()) result.plan_index = static_cast<int>(row - rows_.begin());
      result.fastest =
          result.plan_index ? plans[*result.plan_index] : count.PlanOf(*count.fastest());
    } else if (!count.searched()) {
      result.reason = "the search stopped before it found a layout that fits";
    } else if (count.layouts() == 0) {
      result.outcome = CountOutcome::kNoLegalLayout;
      result.reason = std::string(count.WhyNoneIsLegal().message());
    } else {
      result.outcome = CountOutcome::kTooBig;
      result.reason = absl::StrFormat("every legal layout needs more than %.1f GiB a GPU",
                                      static_cast<double>(count.budget_bytes()) / kGiB);
    }
    return result;
  }

  void Report(SearchResult& result) const {
    result.plans.resize(rows_.size());
    tbb::parallel_for(size_t{0}, rows_.size(), [&](size_t i) {
      result.plans[i] = rows_[i].count->PlanOf(rows_[i].candidate);
      result.plans[i].pareto_rank = rows_[i].pareto_rank;
    });
    result.counts.resize(counts_.size());
    tbb::parallel_for(size_t{0}, counts_.size(),
                      [&](size_t i) { result.counts[i] = ResultOf(counts_[i], result.plans); });
    SetEfficiencies(result.counts);
    for (const CountSearch& count : counts_) {
      result.space += count.layouts();
      result.evaluated += count.evaluated();
    }
    result.complete = !effort_.stopped();
  }

  void SetEfficiencies(std::vector<CountResult>& counts) const {
    std::vector<double> best(pools_.size());
    for (CountResult& count : counts) {
      if (count.fastest) count.efficiency = count.fastest->estimate.tokens_per_second / count.gpus;
      best[count.pool] = std::max(best[count.pool], count.efficiency);
    }
    for (CountResult& count : counts) {
      if (count.fastest) count.efficiency /= best[count.pool];
    }
  }

  const SearchProblem& problem_;
  Effort effort_;
  std::deque<PoolSearch> pools_;
  std::vector<CountSearch> counts_;  // by pool, then ascending
  std::vector<Row> rows_;
};

}  // namespace

absl::StatusOr<SearchResult> Search(const SearchProblem& problem, const SearchHooks& hooks) {
  RETURN_IF_ERROR(ValidateProblem(problem));
  // An arena of its own keeps this search's threads from taking up another's tasks.
  const int cores = tbb::this_task_arena::max_concurrency();
  tbb::task_arena arena(hooks.max_threads > 0 ? std::min(hooks.max_threads, cores) : cores);
  absl::StatusOr<SearchResult> result;
  arena.execute([&] { result = Searcher(problem, hooks).Run(); });
  return result;
}

}  // namespace meshplan
