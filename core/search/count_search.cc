#include "core/search/count_search.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>

#include "absl/strings/str_cat.h"
#include "core/base/limits.h"
#include "core/base/numbers.h"
#include "core/layout/recipe.h"
#include "core/search/appraiser.h"
#include "core/search/mesh_search.h"

namespace meshplan {
namespace {

constexpr int kShardingsPerTask = 48;

}  // namespace

PoolSearch::PoolSearch(const SearchProblem& problem, int pool_index)
    : index(pool_index),
      space(problem.pools[index], problem.space, problem.batch_tolerance,
            UnshardedCosts(problem.pools[index])),
      costs(space) {}

CountSearch::CountSearch(const PoolSearch& pool, int gpus)
    : pool_(&pool), gpus_(gpus), findings_(budget_bytes()) {}

void CountSearch::ListMeshes(Effort& effort) {
  const PoolSpace& space = pool_->space;
  const int shardings = static_cast<int>(space.shardings().size());
  std::vector<MeshList> lists(CeilDiv(shardings, kShardingsPerTask));
  std::vector<std::vector<BoundedMesh>> bounded(lists.size());
  tbb::parallel_for(0, static_cast<int>(lists.size()), [&](int task) {
    if (effort.ShouldStop()) return;
    const int first = task * kShardingsPerTask;
    lists[task] = space.ListMeshes(gpus_, first, std::min(first + kShardingsPerTask, shardings));
    if (lists[task].meshes.empty()) return;
    Appraiser appraiser(pool_->costs, gpus_);
    for (const Mesh& mesh : lists[task].meshes)
      bounded[task].push_back({appraiser.ShardingBound(mesh), mesh});
  });

  layouts_ = 0;
  refusal_ = space.refused_sharding();
  for (size_t task = 0; task < lists.size(); ++task) {
    meshes_.insert(meshes_.end(), bounded[task].begin(), bounded[task].end());
    layouts_ += lists[task].layouts;
    const std::optional<Refusal>& refusal = lists[task].refusal;
    if (refusal && (!refusal_ || refusal->progress > refusal_->progress)) refusal_ = refusal;
  }
  listed_ = true;
}

// The most promising meshes go first, so that what they find rules out the others. Once the fastest
// layout is known that matters less than cache, and one thread takes all of a sharding's meshes.
std::vector<std::span<CountSearch::BoundedMesh>> CountSearch::Tasks(std::span<BoundedMesh> meshes,
                                                                    const Aim& aim) {
  const auto task_of = [&](const BoundedMesh& mesh) {
    return std::pair(mesh.mesh.sharding, aim.horizon_seconds > 0 ? 0 : mesh.mesh.pp);
  };
  std::ranges::sort(meshes, {}, [&](const BoundedMesh& mesh) {
    return std::pair(task_of(mesh), aim.Priority(mesh.bound));
  });
  std::vector<std::span<BoundedMesh>> tasks;
  for (size_t first = 0, end = 0; first < meshes.size(); first = end) {
    while (end < meshes.size() && task_of(meshes[end]) == task_of(meshes[first])) ++end;
    tasks.push_back(meshes.subspan(first, end - first));
  }
  std::ranges::sort(tasks, {}, [&](const auto& task) { return aim.Priority(task.front().bound); });
  return tasks;
}

void CountSearch::Explore(const Aim& aim, double share, Effort& effort) {
  if (effort.ShouldStop()) return;
  if (!listed_) ListMeshes(effort);

  const auto end = std::partition(meshes_.begin(), meshes_.end(), [&](const BoundedMesh& mesh) {
    return findings_.Wants(aim, mesh.bound, pool_->space.FamilyOf(mesh.mesh));
  });
  const std::vector<std::span<BoundedMesh>> tasks = Tasks({meshes_.begin(), end}, aim);
  const int task_count = static_cast<int>(tasks.size());
  const double share_a_mesh = share / std::max(1.0, static_cast<double>(end - meshes_.begin()));

  SharedFindings shared(findings_);
  std::atomic<int> next = 0;
  std::atomic<int64_t> evaluated = 0;
  tbb::parallel_for(0, std::min(task_count, tbb::this_task_arena::max_concurrency()), [&](int) {
    if (next >= task_count) return;
    MeshSearch search(pool_->costs, gpus_, aim, shared, effort);
    for (int i = next++; i < task_count && !effort.stopped(); i = next++) {
      for (auto& [bound, mesh] : tasks[i]) {
        const int replays = search.Explore(mesh, bound);
        evaluated += replays;
        effort.Advance(share_a_mesh, replays, search.best_step_seconds());
      }
    }
  });
  if (task_count == 0) effort.Advance(share, 0, 0);
  evaluated_ = std::min(evaluated_ + evaluated, layouts_);  // passes may meet a layout twice
  searched_ |= !effort.stopped();
}

void CountSearch::Shrink() {
  meshes_ = std::vector<BoundedMesh>();
  listed_ = false;
}

Job CountSearch::JobWithBatch(int global_batch_size) const {
  Job job = pool_->space.pool().job;
  job.global_batch_size = global_batch_size;
  return job;
}

Plan CountSearch::PlanOf(const Candidate& candidate) const {
  Plan plan = {.pool = pool(),
               .global_batch_size = candidate.mesh.global_batch_size,
               .layout = pool_->space.LayoutOf(gpus_, candidate.mesh, candidate.branch)};
  plan.estimate = EstimateLayout(JobWithBatch(plan.global_batch_size), pool_->space.pool().cluster,
                                 plan.layout);
  return plan;
}

absl::Status CountSearch::WhyNoneIsLegal() const {
  if (refusal_) {
    const Job job = JobWithBatch(refusal_->global_batch_size);
    Layout layout = refusal_->layout;
    layout.gpus = gpus_;
    layout.chunk_layers =
        BalancedSplit(job.model.layer_count(), std::min(layout.chunks(), limits::kChunks));
    Warnings unused;
    RETURN_IF_ERROR(
        CheckLayout(job, pool_->space.pool().cluster, layout, /*lenient=*/false, unused));
  }
  return BadInput("space", absl::StrCat("no layout of these choices is legal on ", gpus_,
                                        " GPUs; pin fewer dimensions"));
}

}  // namespace meshplan
