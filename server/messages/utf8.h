#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace meshplan::server {

// One stray byte in a string makes a whole reply unreadable, so every string passes through here.
std::string AsUtf8(absl::string_view text);

// The same, cut to about `max_bytes`.
std::string Shortened(absl::string_view text, size_t max_bytes);

}  // namespace meshplan::server
