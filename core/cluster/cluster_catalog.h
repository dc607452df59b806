#pragma once

#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/cluster/cluster.h"

namespace meshplan {

std::vector<std::string> CatalogClusterNames();

// Letter case and punctuation do not matter. An unknown name suggests the closest.
absl::StatusOr<Cluster> CatalogCluster(absl::string_view name);

}  // namespace meshplan
