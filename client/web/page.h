#pragma once

#include <span>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/base/embedded_file.h"

namespace meshplan {

// "index.html" and the files that it loads. None holds a secret, so they need no token: the page
// asks its user for one when the API answers 401.
std::span<const EmbeddedFile> PageFiles();

// The contents of one of them, or nothing.
absl::string_view PageFile(absl::string_view name);

// Fails as NotSupported, with the remedy, in a build without Node. "index.html" is then a plain
// page that says the same, and there are no reports.
absl::Status CheckPageIsBuilt();

}  // namespace meshplan
