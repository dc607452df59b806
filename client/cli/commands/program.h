#pragma once

#include <span>
#include <string>

#include "client/cli/commands/local_service.h"

namespace meshplan::cli {

// Runs a whole command line, the program's name first, and returns the exit status.
int RunProgram(std::span<const std::string> words, const LocalService& local);

}  // namespace meshplan::cli
