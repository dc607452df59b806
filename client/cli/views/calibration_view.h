#pragma once

#include "client/cli/views/view.h"
#include "meshplan/v1/calibration.pb.h"

namespace meshplan::cli {

// What was read, the error before and after, and the constants that moved.
Lines CalibrationView(const v1::CalibrateResponse& response);

}  // namespace meshplan::cli
