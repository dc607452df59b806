#pragma once

#include <string>

#include "client/cli/terminal/line.h"
#include "meshplan/v1/plan.pb.h"

namespace meshplan::cli {

// As --recompute reads it; `brief` shortens the modules' names.
std::string RecomputeText(const v1::Recompute& recompute, bool brief = false);

// Runs of equal chunks are folded: "1 2×29 1 1".
std::string SplitText(const v1::Layout& layout);

// The rarer choices, such as offload, with commas between; usually empty.
std::string RareChoicesText(const v1::Layout& layout);

// Everything that the layout says, less the dimensions that are 1.
Lines LayoutFacts(const v1::Plan& plan);

}  // namespace meshplan::cli
