#pragma once

#include "absl/status/status.h"

namespace meshplan::server {

// From now on SIGTERM and SIGINT only end AwaitTermination. A second SIGINT kills the process.
absl::Status CatchTermination();

// Returns once one of them has come or, with `or_end_of_input`, standard input has closed.
void AwaitTermination(bool or_end_of_input);

}  // namespace meshplan::server
