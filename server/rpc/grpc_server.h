#pragma once

#include <memory>
#include <optional>

#include "server/service/address.h"
#include "server/service/service.h"
#include "server/service/tls.h"

namespace grpc {
class Channel;
class Server;
class ServerCredentials;
class Service;
}  // namespace grpc

namespace meshplan::server {

struct GrpcOptions {
  std::optional<Address> address;  // none: in-process channels only
  TlsFiles tls;
  bool health_only = false;  // for probes that cannot speak TLS
};

// Serves from Start until its destruction. Drain the service before that.
class GrpcServer {
 public:
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(Service& service,
                                                           const GrpcOptions& options);
  ~GrpcServer();

  // With the port that was bound.
  const Address& address() const { return address_; }
  std::shared_ptr<grpc::Channel> InProcessChannel();
  void MarkUnhealthy();

 private:
  GrpcServer() = default;

  Address address_;
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::unique_ptr<grpc::Service> planner_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace meshplan::server
