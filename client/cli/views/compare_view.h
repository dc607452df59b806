#pragma once

#include "client/cli/views/view.h"
#include "meshplan/v1/estimate.pb.h"

namespace meshplan::cli {

// A column for each estimate that succeeded, under its number. What differs stands out.
Lines CompareView(const v1::BatchEstimateResponse& response);

}  // namespace meshplan::cli
