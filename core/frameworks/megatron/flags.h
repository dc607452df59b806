#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/frameworks/megatron/catalog.h"
#include "core/frameworks/script.h"

namespace meshplan::megatron {

// What a reading has found wrong. The first error sticks, so readers run straight through on
// stand-in values and the caller asks once.
class Findings {
 public:
  // What to make of flags that the framework would refuse.
  enum class Refusals { kFail, kWarn, kIgnore };

  Findings(Refusals refusals, Warnings& warnings) : refusals_(refusals), warnings_(warnings) {}

  void Fail(absl::string_view flag, absl::string_view message);
  void Adopt(const absl::Status& status) { status_.Update(status); }
  void Refuse(absl::string_view flag, absl::string_view message);
  void Refuse(const absl::Status& refusal);
  void Warn(absl::string_view code, absl::string_view flag, absl::string_view message);
  void NotModelled(absl::string_view flag, absl::string_view message) {
    Warn("not_modelled", flag, message);
  }

  bool is_lenient() const { return refusals_ == Refusals::kWarn; }
  const absl::Status& status() const { return status_; }

 private:
  Refusals refusals_;
  Warnings& warnings_;
  absl::Status status_;
};

// The flags of one command line, each with its last value. Asking for a flag that the script left
// unresolved is an error, so only those that matter have to be resolved.
class Flags {
 public:
  struct Given {
    std::vector<std::string> values;
    std::string unresolved;  // as in Word
  };

  Flags(int version, Findings& findings) : version_(version), findings_(findings) {}

  // Sets the flag, or those that its old spelling stands for.
  void Set(const FlagSpec& spec, Given given);
  void Erase(absl::string_view flag);
  // Adds the flags of `lower` that are not given here.
  void Inherit(const Flags& lower);

  // These three never fail.
  bool Mentions(absl::string_view flag) const { return given_.contains(flag); }
  bool IsPending(absl::string_view flag) const;
  absl::string_view Peek(absl::string_view flag) const;  // the first value, if there is a known one

  bool Has(absl::string_view flag) const { return Find(flag) != nullptr; }
  std::span<const std::string> List(absl::string_view flag) const;
  absl::string_view Text(absl::string_view flag, absl::string_view fallback = "") const;
  std::optional<double> Real(absl::string_view flag) const;
  // Small enough that a few can be added or multiplied by 4.
  std::optional<int> Int(absl::string_view flag) const;
  std::optional<int> Count(absl::string_view flag) const;  // at least 1
  int RequiredCount(absl::string_view flag) const;
  // 0 for an unresolved flag, which the request may yet make irrelevant.
  int KnownCount(absl::string_view flag, int fallback) const {
    return IsPending(flag) ? 0 : Count(flag).value_or(fallback);
  }

  int version() const { return version_; }
  Findings& findings() const { return findings_; }

 private:
  const Given* Find(absl::string_view flag) const;

  int version_;
  Findings& findings_;
  std::map<absl::string_view, Given> given_;  // the names are the catalog's
};

// A number as Python's float() reads it, if it is finite.
std::optional<double> ParseNumber(absl::string_view text);

// Reads a command line as argparse does. `forks` allows the flags that only Megatron's forks have.
// Returns the words to hand on to launches.
std::vector<std::string> ParseCommandLine(std::span<const Word> words, bool forks, Flags& flags);

// Reads the name and value pairs of a log's argument dump as the flags that gave them.
void ParseArgumentDump(std::span<const Word> words, Flags& flags);

// Warns if the flag, with these values, changes memory or time in a way that is not estimated.
void WarnIfNotModelled(const FlagSpec& spec, const Flags::Given& given, Findings& findings);

}  // namespace meshplan::megatron
