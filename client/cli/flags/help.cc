#include "client/cli/flags/help.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace meshplan::cli {
namespace {

constexpr int kHelpColumn = 32;

Lines HelpEntry(const Line& term, int column, const Line& meaning) {
  const Line lead = Line("  ") + term;
  if (lead.width() + 2 <= column) return Hang(PadRight(lead, column), meaning);
  Lines lines = {lead};
  Append(lines, Hang(Repeat(" ", column), meaning));
  return lines;
}

Lines FlagHelp(const Flag& flag) {
  std::vector<std::string> names = absl::StrSplit(flag.names, ' ');
  if (IsNegatable(flag)) names[0].insert(2, "[no-]");
  Line term(names[0], Style::kCyan);
  if (!flag.is_operand() && !flag.value.empty()) term += absl::StrCat(" ", flag.value);

  Line meaning = flag.help;
  const std::vector<std::string> choices = ChoicesOf(flag);
  if (!choices.empty() && !absl::StrContains(flag.value, '|')) {
    meaning += absl::StrCat(" Choices: ", absl::StrJoin(choices, ", "), ".");
  }
  if (names.size() > 1) {
    meaning +=
        Dim(absl::StrCat(" Also ", absl::StrJoin(names.begin() + 1, names.end(), ", "), "."));
  }
  return HelpEntry(term, kHelpColumn, meaning);
}

Lines Introduction(const Syntax& syntax, absl::string_view invoked_as) {
  Lines page = Hang({}, absl::StrCat(syntax.summary, "."));
  AppendSection(page, Hang(Bold("Usage: "), absl::StrCat(invoked_as, " ", syntax.usage)));
  for (const absl::string_view text : absl::StrSplit(syntax.description, '\n', absl::SkipEmpty())) {
    AppendSection(page, Hang({}, text));
  }
  return page;
}

Lines Examples(const Syntax& syntax) {
  if (syntax.examples.empty()) return {};
  Lines lines = {Bold("Examples")};
  for (const absl::string_view example : syntax.examples) {
    lines.emplace_back(absl::StrCat("  ", example));
  }
  return lines;
}

}  // namespace

Lines HelpFor(const Syntax& syntax, absl::string_view invoked_as, bool all) {
  Lines page = Introduction(syntax, invoked_as);
  AppendSection(page, Examples(syntax));
  std::vector<absl::string_view> left_out;
  for (const FlagGroup& group : syntax.groups) {
    if (group.advanced && !all) {
      if (!group.title.empty()) left_out.push_back(group.title);
      continue;
    }
    if (!group.title.empty()) AppendSection(page, {Bold(group.title)});
    for (const Flag& flag : group.flags) Append(page, FlagHelp(flag));
  }
  if (!left_out.empty()) {
    AppendSection(page, Hang({}, Line("--help-all", Style::kCyan) +
                                     absl::StrCat(" adds: ", absl::StrJoin(left_out, "; "), ".")));
  }
  return page;
}

Lines Overview(const Syntax& program, std::span<const Syntax* const> commands) {
  constexpr int kSummaryColumn = 14;
  Lines page = Introduction(program, program.name);
  AppendSection(page, {Bold("Commands")});
  for (const Syntax* command : commands) {
    Append(page, HelpEntry({command->name, Style::kCyan}, kSummaryColumn, command->summary));
  }
  AppendSection(page, Examples(program));
  return page;
}

}  // namespace meshplan::cli
