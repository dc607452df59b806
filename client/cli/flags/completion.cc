#include "client/cli/flags/completion.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"

namespace meshplan::cli {
namespace {

// What may follow a flag, as shell text in which `substitution` runs a command: "$(" or "(".
std::string Candidates(const Flag& flag, absl::string_view substitution) {
  if (flag.value != "MODEL" && flag.value != "CLUSTER") return absl::StrJoin(ChoicesOf(flag), " ");
  return absl::StrCat(substitution, "meshplan catalog --names ",
                      flag.value == "MODEL" ? "models" : "clusters", " 2>/dev/null)");
}

std::string BashCase(const Syntax& command) {
  std::vector<std::string> all_names;
  std::string values;
  std::string operands;
  for (const Flag* flag : command.flags()) {
    std::vector<std::string> names;
    for (const Spelling& spelling : SpellingsOf(*flag)) names.push_back(spelling.name);
    all_names.insert(all_names.end(), names.begin(), names.end());
    if (flag->is_operand()) operands = Candidates(*flag, "$(");
    if (flag->value.empty() || names.empty()) continue;
    absl::StrAppend(&values, "        ", absl::StrJoin(names, "|"), ") words=\"",
                    Candidates(*flag, "$("), "\" ;;\n");
  }
  return absl::Substitute(R"(    $0)
      case $$previous in
$1        *) if [[ $$word == -* ]]; then words="$2"; else words="$3"; fi ;;
      esac ;;
)",
                          command.name, values, absl::StrJoin(all_names, " "), operands);
}

std::string BashScript(std::span<const Syntax* const> commands) {
  std::string cases;
  std::string names;
  for (const Syntax* command : commands) {
    cases += BashCase(*command);
    absl::StrAppend(&names, command->name, " ");
  }
  return absl::Substitute(R"sh(_meshplan_complete() {
  local word=$${COMP_WORDS[COMP_CWORD]} previous=$${COMP_WORDS[COMP_CWORD-1]} words=
  if ((COMP_CWORD == 1)); then words="$0--help --version"; else case $${COMP_WORDS[1]} in
$1  esac; fi
  # shellcheck disable=SC2207  # zsh has no mapfile, and no candidate holds a space.
  COMPREPLY=($$(compgen -W "$$words" -- "$$word"))
}
complete -o default -F _meshplan_complete meshplan
)sh",
                          names, cases);
}

// Bash's, through zsh's emulation. It may be sourced, or installed in $fpath as _meshplan.
std::string ZshScript(std::span<const Syntax* const> commands) {
  return absl::StrCat(
      R"sh(#compdef meshplan
(($+functions[compdef])) || { autoload -U compinit && compinit; }
autoload -U +X bashcompinit && bashcompinit
)sh",
      BashScript(commands),
      "[[ $funcstack[1] != _meshplan ]] || _bash_complete -o default -F _meshplan_complete\n");
}

std::string FishQuoted(absl::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"'", "\\'"}}), "'");
}

std::string FishScript(std::span<const Syntax* const> commands) {
  std::string script;
  for (const Syntax* command : commands) {
    absl::StrAppend(&script, "complete -c meshplan -n __fish_use_subcommand -f -a ", command->name,
                    " -d ", FishQuoted(command->summary), "\n");
    const std::string lead =
        absl::StrCat("complete -c meshplan -n '__fish_seen_subcommand_from ", command->name, "'");
    for (const Flag* flag : command->flags()) {
      const std::string offer = absl::StrCat(" -a ", FishQuoted(Candidates(*flag, "(")));
      if (flag->is_operand()) absl::StrAppend(&script, lead, offer, "\n");
      for (const Spelling& spelling : SpellingsOf(*flag)) {
        const bool is_long = absl::StartsWith(spelling.name, "--");
        absl::StrAppend(&script, lead, is_long ? " -l " : " -s ",
                        spelling.name.substr(is_long ? 2 : 1),
                        flag->value.empty() ? "" : " -r" + offer, " -d ",
                        FishQuoted(flag->help.substr(0, flag->help.find(". "))), "\n");
      }
    }
  }
  return script;
}

}  // namespace

std::string CompletionScript(absl::string_view shell, std::span<const Syntax* const> commands) {
  if (shell == "fish") return FishScript(commands);
  return shell == "zsh" ? ZshScript(commands) : "# shellcheck shell=bash\n" + BashScript(commands);
}

}  // namespace meshplan::cli
