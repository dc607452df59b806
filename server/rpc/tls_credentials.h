#pragma once

#include <memory>

#include "grpcpp/security/server_credentials.h"
#include "server/service/log.h"
#include "server/service/tls.h"

namespace meshplan::server {

// Credentials that follow their files, and must outlive the server. gRPC's own file watcher would
// take a new certificate with the old key, and fail every handshake until the key is replaced too.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ReloadingTlsCredentials(
    const TlsFiles& files, const Log& log);

}  // namespace meshplan::server
