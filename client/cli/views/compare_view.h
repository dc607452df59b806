#pragma once

#include <span>
#include <string>

#include "client/cli/views/view.h"
#include "meshplan/v1/estimate.pb.h"

namespace meshplan::cli {

// A column for each estimate that succeeded, under its number. What differs stands out.
// `labels` has one for each result, and says what the user asked for there.
Lines CompareView(const v1::BatchEstimateResponse& response, std::span<const std::string> labels);

}  // namespace meshplan::cli
