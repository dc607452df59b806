#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/status.h"

namespace meshplan {

// One argument of the training program, after the shell's expansions.
struct Word {
  std::string text;
  // What its value depends on and the script does not say, such as "DATA" or "$(hostname)". Then
  // `text` is only the word as written. Whether that matters is for the flag's reader to judge.
  std::string unresolved;

  bool operator==(const Word&) const = default;
};

struct Script {
  std::vector<Word> args;
  std::optional<int> gpus;                 // from torchrun, #SBATCH or a log's world size
  std::map<std::string, std::string> env;  // exported variables with known values
  bool is_bare_flags = false;              // so its environment is not known
  bool is_log = false;                     // so every flag has already been accepted
  std::string gpus_unresolved;             // what a missing count depends on, if that is known
};

// Reads, and never runs, the bytes of a launch script, of bare flags, or of a training log that
// starts with Megatron's argument dump. `variables` override the script's.
absl::StatusOr<Script> ReadScript(absl::string_view bytes,
                                  const std::map<std::string, std::string>& variables,
                                  Warnings& warnings);

}  // namespace meshplan
