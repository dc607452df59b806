#pragma once

#include <span>
#include <string>

#include "client/cli/flags/flag.h"
#include "client/cli/terminal/line.h"

namespace meshplan::cli {

// `invoked_as` starts the usage line. Advanced groups are only named, unless `all` is asked.
Lines HelpFor(const Syntax& syntax, absl::string_view invoked_as, bool all);

// The program's own help: `program` describes it, and `commands` are listed.
Lines Overview(const Syntax& program, std::span<const Syntax* const> commands);

}  // namespace meshplan::cli
