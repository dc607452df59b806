#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/client.h"

namespace meshplan::cli {

// The web page's views of a search as one HTML file. The file cannot ask the service, so whatever
// it may show is asked for here.
absl::StatusOr<std::string> SearchReport(const client::Client& planner,
                                         const v1::SearchRequest& request,
                                         const v1::SearchResponse& response);

}  // namespace meshplan::cli
