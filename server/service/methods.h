#pragma once

#include <span>
#include <string>

#include "server/handlers/handlers.h"

namespace meshplan::server {

enum class Encoding { kBinary, kJson };

// One RPC, from a request's bytes to its reply's.
struct Method {
  absl::string_view name;  // as in planner.proto
  absl::StatusOr<std::string> (*invoke)(absl::string_view request, Encoding encoding,
                                        const CallOptions& options);
  bool is_long = false;  // may take seconds, and so shares the searches' lane
  bool streams = false;
};

std::span<const Method> Methods();

}  // namespace meshplan::server
