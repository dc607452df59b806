#include "core/cluster/cluster_catalog.h"

#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/embedded_file.h"
#include "core/base/text.h"
#include "core/cluster/cluster_file.h"

namespace meshplan {

std::span<const EmbeddedFile> EmbeddedPresets();
std::span<const EmbeddedFile> EmbeddedDevices();

namespace {

std::vector<std::string> EntryNames(std::span<const EmbeddedFile> files) {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : files) names.emplace_back(absl::StripSuffix(file.name, ".yaml"));
  return names;
}

absl::StatusOr<absl::string_view> FindEntry(std::span<const EmbeddedFile> files,
                                            absl::string_view name, absl::string_view field) {
  const std::vector<std::string> names = EntryNames(files);
  const std::string wanted = FoldName(name);
  for (size_t i = 0; i < names.size(); ++i) {
    if (FoldName(names[i]) == wanted) return files[i].contents;
  }
  std::string remedy = DidYouMean(name, names);
  if (remedy.empty()) remedy = absl::StrCat("; it has ", absl::StrJoin(names, ", "));
  return BadInput(field, absl::StrCat(Quoted(name), " is not in the catalog", remedy));
}

}  // namespace

std::vector<std::string> CatalogClusterNames() { return EntryNames(EmbeddedPresets()); }

std::vector<std::string> CatalogDeviceNames() { return EntryNames(EmbeddedDevices()); }

absl::StatusOr<Cluster> CatalogCluster(absl::string_view name) {
  ASSIGN_OR_RETURN(const absl::string_view file, FindEntry(EmbeddedPresets(), name, "cluster"));
  return ReadClusterFile(file);
}

absl::StatusOr<Device> CatalogDevice(absl::string_view name) {
  ASSIGN_OR_RETURN(const absl::string_view file,
                   FindEntry(EmbeddedDevices(), name, "cluster.device"));
  return ReadDeviceFile(file);
}

}  // namespace meshplan
