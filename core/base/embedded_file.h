#pragma once

#include "absl/strings/string_view.h"

namespace meshplan {

// A data file compiled into the binary by CMake's meshplan_embed.
struct EmbeddedFile {
  absl::string_view name;  // without its folder
  absl::string_view contents;
};

}  // namespace meshplan
