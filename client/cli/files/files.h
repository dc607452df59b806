#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace meshplan::cli {

// All of a file or a pipe, or of standard input for "-". Refuses one that is empty or over the size
// limit, and suggests a neighbour for one that is missing.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// A reader sees the old contents or the new, never a part, even after a crash. An existing file
// keeps its permissions and a link keeps its target; a new script is made executable.
absl::Status WriteFileAtomically(const std::string& path, absl::string_view contents);

}  // namespace meshplan::cli
