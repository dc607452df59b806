#pragma once

#include "core/base/status.h"
#include "core/cluster/cluster.h"
#include "core/job/job.h"
#include "core/layout/layout.h"

// The one rule book, for Estimate's validation and the search's enumeration alike.
namespace meshplan {

// The fields that a rule reads. A scope's rules may assume those of the scopes before it, and read
// no field of a later one, so the search tests each as soon as it has chosen those fields.
enum class RuleScope {
  kJob,        // none of the layout
  kSharding,   // the Sharding
  kMesh,       // and gpus, pp, zero_stage, shard_replicas, pp_before_dp, offload
  kPipeline,   // and vpp, schedule, microbatch_group_size
  kRecompute,  // the Sharding, offload and recompute; blocks of any length alike
  kSplit,      // chunk_layers and mtp_chunk, with pp and vpp
};

// The name of the first rule of `scope` that the layout breaks, or nothing. Does not allocate.
absl::string_view BrokenRule(RuleScope scope, const Job& job, const Cluster& cluster,
                             const Layout& layout);

// Checks ranges and then every rule. The error names the rule and the nearest legal values. With
// `lenient`, a rule that only the framework imposes adds a warning instead.
absl::Status CheckLayout(const Job& job, const Cluster& cluster, const Layout& layout, bool lenient,
                         Warnings& warnings);

// The same for the rules of kJob alone.
absl::Status CheckJob(const Job& job, const Cluster& cluster, bool lenient, Warnings& warnings);

}  // namespace meshplan
