#pragma once

#include <memory>
#include <string>

#include "server/http/options.h"
#include "server/service/service.h"

namespace meshplan::server {

// Serves from Start until its destruction. Drain the service before that.
class HttpServer {
 public:
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(Service& service,
                                                           const HttpOptions& options);
  virtual ~HttpServer() = default;

  // With the port that was bound.
  virtual const Address& address() const = 0;
  virtual std::string url() const = 0;
};

}  // namespace meshplan::server
