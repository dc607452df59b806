#include "server/rpc/grpc_server.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <chrono>

#include "absl/strings/str_cat.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/messages/limits.h"
#include "server/rpc/planner_service.h"
#include "server/rpc/tls_credentials.h"

namespace meshplan::server {
namespace {

// gRPC replaces a socket file without asking whether it is alive.
bool SocketIsLive(const std::string& path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const bool live =
      connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
  close(probe);
  return live;
}

void SetLimits(const Service& service, grpc::ServerBuilder& builder) {
  // Above our own limit, whose refusal says what to do and is not retried.
  builder.SetMaxReceiveMessageSize(2 * limits::kRequestBytes);
  // gRPC would inflate a message before anyone could check its size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  // Admission bounds the planner's calls. This is for all else, such as idle reflection streams.
  constexpr size_t kBufferBytes = size_t{1} << 30;
  constexpr int kSpareThreads = 512;
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(kBufferBytes).SetMaxThreads(service.capacity() + kSpareThreads));
  // With SO_REUSEPORT a second server would share the port in silence.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
}

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(Service& service,
                                                              const GrpcOptions& options) {
  std::unique_ptr<GrpcServer> self(new GrpcServer);
  Address& address = self->address_ = options.address.value_or(Address());
  const std::string wanted = address.ToString();
  ASSIGN_OR_RETURN(self->credentials_, options.tls.enabled()
                                           ? ReloadingTlsCredentials(options.tls, service.log())
                                           : grpc::InsecureServerCredentials());
  if (!address.path.empty() && SocketIsLive(address.path)) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", wanted, ": it is in use; give another path"));
  }

  grpc::EnableDefaultHealthCheckService(options.address.has_value());
  grpc::ServerBuilder builder;
  SetLimits(service, builder);
  if (options.address) builder.AddListeningPort(wanted, self->credentials_, &address.port);
  if (!options.health_only) {
    self->planner_ = MakePlannerService(service);
    builder.RegisterService(self->planner_.get());
  }
  self->server_ = builder.BuildAndStart();
  if (self->server_ == nullptr) {
    return absl::UnavailableError(absl::StrCat(
        "cannot listen on ", wanted,
        ": it is in use, or not open to this user on this machine; give another address"));
  }
  if (auto* health = self->server_->GetHealthCheckService()) {
    health->SetServingStatus("meshplan.v1.Planner", true);
  }
  return self;
}

GrpcServer::~GrpcServer() {
  // The last replies get a moment to leave; health watches would never end by themselves.
  if (server_ != nullptr) {
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
  }
}

std::shared_ptr<grpc::Channel> GrpcServer::InProcessChannel() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return server_->InProcessChannel(arguments);
}

void GrpcServer::MarkUnhealthy() {
  if (auto* health = server_->GetHealthCheckService()) health->Shutdown();
}

}  // namespace meshplan::server
