#include "server/handlers/cluster_cache.h"

#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "core/base/text.h"
#include "core/cluster/cluster_catalog.h"

namespace meshplan::server {

absl::StatusOr<Cluster> CachedCluster(absl::string_view name) {
  static std::shared_mutex mutex;
  static std::map<std::string, Cluster> clusters;
  const std::string key = FoldName(name);
  {
    const std::shared_lock lock(mutex);
    if (const auto found = clusters.find(key); found != clusters.end()) return found->second;
  }
  // Only what the catalog knows is kept, so requests cannot make the map grow.
  ASSIGN_OR_RETURN(Cluster cluster, CatalogCluster(name));
  const std::scoped_lock lock(mutex);
  clusters.emplace(key, cluster);
  return cluster;
}

}  // namespace meshplan::server
