#pragma once

#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"

namespace meshplan {

struct ToolRun {
  std::string output;
  bool succeeded;
};

// Runs `tool` on a file that holds `text`, in a folder of its own.
inline ToolRun RunOnText(const std::string& tool, const std::string& text) {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / absl::StrCat("meshplan-script-", getpid());
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "input") << text;
  FILE* pipe =
      popen(absl::StrCat("cd '", folder.string(), "' && ", tool, " input 2>&1").c_str(), "r");
  ToolRun run;
  for (int byte = fgetc(pipe); byte != EOF; byte = fgetc(pipe))
    run.output += static_cast<char>(byte);
  run.succeeded = pclose(pipe) == 0;
  std::filesystem::remove_all(folder);
  return run;
}

}  // namespace meshplan
