#pragma once

#include <string>

#include "core/base/status.h"

namespace meshplan::server {

// One of the operator's own small files, as CleanText. `field` is the setting that names it.
absl::StatusOr<std::string> ReadTextFile(const std::string& path, absl::string_view field);

}  // namespace meshplan::server
