#pragma once

#include "absl/strings/string_view.h"
#include "client/cli/flags/flag.h"
#include "client/cli/terminal/line.h"

// A view turns a reply into lines for people. It computes no figure of its own beyond ratios.
namespace meshplan::cli {

struct ViewOptions {
  const Syntax& syntax;  // to call a request field by its flag
  bool verbose = false;
};

// The word in the margin that starts a section.
inline Line Margin(absl::string_view title = "") { return PadRight(Bold(title), 9); }

// Short statements beside a margin word, as many to a line as fit.
inline Lines Facts(absl::string_view title, const Lines& facts) {
  return Flow(Margin(title), facts, Dim(" · "));
}

}  // namespace meshplan::cli
