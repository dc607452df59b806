#pragma once

#include <span>
#include <string>

#include "client/cli/flags/flag.h"

namespace meshplan::cli {

// A script for "bash", "zsh" or "fish" that completes commands, flags and their choices. Catalog
// names come from `meshplan catalog --names` when they are needed.
std::string CompletionScript(absl::string_view shell, std::span<const Syntax* const> commands);

}  // namespace meshplan::cli
