#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/embedded_file.h"

namespace grpc {
class Channel;
}

// The service inside another program, without logs.
namespace meshplan::server {

// Starts the service in this process. It opens no socket, and stops with the channel's last owner.
absl::StatusOr<std::shared_ptr<grpc::Channel>> StartInProcess();

// Serves the HTTP API and `page` on a loopback port (0: any free one) until SIGINT or SIGTERM.
// `on_ready` gets the page's URL.
absl::Status ServePage(int port, std::span<const EmbeddedFile> page,
                       const std::function<void(const std::string& url)>& on_ready);

}  // namespace meshplan::server
