#pragma once

#include "client/cli/views/view.h"
#include "meshplan/v1/estimate.pb.h"

namespace meshplan::cli {

// What the figures are for, the settings that they rest on most, and which values the planner
// chose. `gpus` reads like "64 GPUs".
Lines JobView(const v1::Resolved& resolved, absl::string_view gpus, const ViewOptions& options);

}  // namespace meshplan::cli
