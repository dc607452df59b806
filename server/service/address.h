#pragma once

#include <string>

#include "core/base/status.h"

namespace meshplan::server {

// Where to listen: an IP address and a port, or a Unix socket.
struct Address {
  std::string ip = "127.0.0.1";
  int port = 0;      // 0: any free one
  std::string path;  // of a Unix socket, in place of the above

  // Only this machine can reach it.
  bool is_local() const;
  std::string ToString() const;
};

// "HOST:PORT", "[IPV6]:PORT" or "unix:PATH". `field` is the setting that gave it.
absl::StatusOr<Address> ParseAddress(absl::string_view text, absl::string_view field);

// "localhost" or a loopback IP address. Names are not looked up: DNS is not to be trusted here.
bool IsLoopback(const std::string& host);

}  // namespace meshplan::server
