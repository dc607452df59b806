#include "server/rpc/tls_credentials.h"

#include <functional>
#include <mutex>
#include <string>
#include <utility>

#include "grpc/grpc.h"
#include "grpc/grpc_security.h"
#include "server/service/reloading.h"
#include "server/service/text_file.h"

namespace meshplan::server {
namespace {

struct Pem {
  std::string cert;
  std::string key;
  std::string client_ca;

  bool operator==(const Pem&) const = default;
};

absl::StatusOr<Pem> ReadPem(const TlsFiles& files) {
  Pem pem;
  ASSIGN_OR_RETURN(pem.cert, ReadTextFile(files.cert, "--tls-cert"));
  ASSIGN_OR_RETURN(pem.key, ReadTextFile(files.key, "--tls-key"));
  if (!files.client_ca.empty()) {
    ASSIGN_OR_RETURN(pem.client_ca, ReadTextFile(files.client_ca, "--tls-client-ca"));
  }
  RETURN_IF_ERROR(LoadTls(files).status());
  return pem;
}

// Only gRPC's C API can ask for the certificate at each new connection.
class TlsCredentials final : public grpc::ServerCredentials {
 public:
  TlsCredentials(Pem first, const TlsFiles& files, const Log& log)
      : is_mutual_(!files.client_ca.empty()),
        pem_(std::move(first), std::bind_front(ReadPem, files), log) {}

  // Service checks the tokens.
  void SetAuthMetadataProcessor(const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    grpc_server_credentials* credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            is_mutual_ ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                       : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
            Fetch, this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  static grpc_ssl_certificate_config_reload_status Fetch(
      void* credentials, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<TlsCredentials*>(credentials);
    const std::scoped_lock lock(self.mutex_);
    const std::shared_ptr<const Pem> pem = self.pem_.Get();
    if (*pem == self.in_use_) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    self.in_use_ = *pem;
    const grpc_ssl_pem_key_cert_pair identity = {pem->key.c_str(), pem->cert.c_str()};
    // gRPC insists on some roots, even where it asks clients for no certificate.
    const std::string& roots = self.is_mutual_ ? pem->client_ca : pem->cert;
    *config = grpc_ssl_server_certificate_config_create(roots.c_str(), &identity, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const bool is_mutual_;
  Reloading<Pem> pem_;
  std::mutex mutex_;
  Pem in_use_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ReloadingTlsCredentials(
    const TlsFiles& files, const Log& log) {
  ASSIGN_OR_RETURN(Pem first, ReadPem(files));
  return std::make_shared<TlsCredentials>(std::move(first), files, log);
}

}  // namespace meshplan::server
