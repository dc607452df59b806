#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace grpc {
class Channel;
}

namespace meshplan::cli {

// The service inside this process. Only main() knows the server, and hands it in here.
struct LocalService {
  std::function<absl::StatusOr<std::shared_ptr<grpc::Channel>>()> start;
  // Blocks until the user ends it. `on_ready` gets the page's URL.
  std::function<absl::Status(int port, const std::function<void(const std::string&)>& on_ready)>
      serve_page;
};

}  // namespace meshplan::cli
