#pragma once

#include <optional>
#include <string>

#include "core/frameworks/script.h"

namespace meshplan {

// A log without the codes that coloured it on a terminal.
std::string WithoutColours(absl::string_view text);

// The first table of arguments that Megatron printed in this log, or none if there is no such
// table. Each row gives two words: "--" and the name with hyphens, then the value as printed.
absl::StatusOr<std::optional<Script>> ReadArgumentDump(absl::string_view log);

}  // namespace meshplan
