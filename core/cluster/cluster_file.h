#pragma once

#include <string>

#include "core/base/status.h"
#include "core/cluster/cluster.h"

namespace meshplan {

// Reads the bytes of a cluster file (YAML, which may extend a preset) into a valid cluster.
absl::StatusOr<Cluster> ReadClusterFile(absl::string_view bytes);

// Reads what may stand under a cluster file's `device`, as a file of its own.
absl::StatusOr<Device> ReadDeviceFile(absl::string_view bytes);

// A file that stands alone and reads back as the same cluster.
std::string WriteClusterFile(const Cluster& cluster);

}  // namespace meshplan
