#pragma once

#include "core/base/status.h"
#include "core/cluster/cluster.h"
#include "core/model/model.h"

// Reading a catalog entry takes longer than an estimate, so each is read once, on first use.
namespace meshplan::server {

absl::StatusOr<Model> CachedModel(absl::string_view name);
absl::StatusOr<Cluster> CachedCluster(absl::string_view name);

}  // namespace meshplan::server
