#pragma once

#include "core/base/status.h"
#include "core/cluster/cluster.h"

namespace meshplan::server {

// CatalogCluster, whose YAML takes longer to read than an estimate, once for each preset in use.
absl::StatusOr<Cluster> CachedCluster(absl::string_view name);

}  // namespace meshplan::server
