#include "server/handlers/catalog_cache.h"

#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "core/base/text.h"
#include "core/cluster/cluster_catalog.h"
#include "core/model/model_catalog.h"

namespace meshplan::server {
namespace {

// Only names that the catalog knows are kept, so requests cannot make it grow.
template <class Entry>
absl::StatusOr<Entry> ReadOnce(absl::string_view name,
                               absl::StatusOr<Entry> (&read)(absl::string_view)) {
  static std::shared_mutex mutex;
  static std::map<std::string, Entry> entries;
  const std::string key = FoldName(name);
  {
    const std::shared_lock lock(mutex);
    if (const auto found = entries.find(key); found != entries.end()) return found->second;
  }
  ASSIGN_OR_RETURN(Entry entry, read(name));
  if (FoldName(entry.name) == key) {
    const std::scoped_lock lock(mutex);
    entries.emplace(key, entry);
  }
  return entry;
}

}  // namespace

absl::StatusOr<Model> CachedModel(absl::string_view name) { return ReadOnce(name, CatalogModel); }

absl::StatusOr<Cluster> CachedCluster(absl::string_view name) {
  return ReadOnce(name, CatalogCluster);
}

}  // namespace meshplan::server
