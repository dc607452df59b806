#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>

#include "core/base/status.h"

namespace meshplan::server {

// Paths of PEM files.
struct TlsFiles {
  std::string cert;
  std::string key;
  std::string client_ca;  // set: clients must show a certificate that it signed

  bool enabled() const { return !cert.empty(); }
};

using TlsContext = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

// For TLS 1.2 and later. Refuses files that are unreadable or do not belong together.
absl::StatusOr<TlsContext> LoadTls(const TlsFiles& files);

}  // namespace meshplan::server
