#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

// The command line as data. The parser, the help, shell completion, the requests and the error
// messages all read these tables, so that none of them can drift from the others.
namespace meshplan::cli {

struct Flag {
  // With spaces between, the preferred one first. A name without dashes stands for the operands.
  absl::string_view names;
  // The value's placeholder, such as "N"; empty for a switch. SIZE, COUNT, SECONDS and SHARE take
  // units, "a|b" takes those words, "N,..." a list, and "FILE..." several operands.
  absl::string_view value;
  // The request field that it sets, such as "job.seq_length"; empty if the command reads it.
  absl::string_view field;
  absl::string_view help;
  // What a switch sets its field to.
  absl::string_view implies = "true";

  absl::string_view name() const { return names.substr(0, names.find(' ')); }
  bool is_operand() const { return names[0] != '-'; }
};

struct FlagGroup {
  absl::string_view title;  // empty continues the group before
  std::span<const Flag> flags;
  bool advanced = false;  // shown by --help-all only
};
inline constexpr bool kAdvanced = true;

// How one command is called.
struct Syntax {
  absl::string_view name;
  absl::string_view usage;    // what follows the name
  absl::string_view summary;  // one line
  absl::string_view description;
  std::vector<absl::string_view> examples;
  std::vector<FlagGroup> groups;

  std::vector<const Flag*> flags() const;
};

// One way to write a flag.
struct Spelling {
  std::string name;
  bool negated = false;
};

// Its dashed names, and "--no-NAME" for each if the field tells false from unset.
std::vector<Spelling> SpellingsOf(const Flag& flag);
bool IsNegatable(const Flag& flag);

// The words that its value may be: an enum's names, or those of a placeholder such as "a|b".
std::vector<std::string> ChoicesOf(const Flag& flag);

// The flag that sets this request field ("--tp"), with the key if the field lies within its value
// ("MODEL: hidden_size"); or else the field itself.
std::string FlagFor(const Syntax& syntax, absl::string_view field);

}  // namespace meshplan::cli
