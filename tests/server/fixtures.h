#pragma once

#include <openssl/ssl.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "server/service/service.h"
#include "server/service/tls.h"

namespace meshplan::server {

class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  ~TempFolder();

  std::string Path(const std::string& name) const { return folder_ / name; }
  // Replaces the file at a stroke, and returns its path.
  std::string Write(const std::string& name, const std::string& contents) const;

 private:
  std::filesystem::path folder_;
};

// A self-signed certificate for "localhost", which serves as its own CA.
struct Identity {
  static Identity Make();
  // As NAME.crt and NAME.key.
  TlsFiles WriteTo(const TempFolder& folder, const std::string& name) const;

  std::string cert_pem;
  std::string key_pem;
};

// A connection to a port of loopback, for HTTP as it is on the wire.
class RawClient {
 public:
  explicit RawClient(int port);
  RawClient(const RawClient&) = delete;
  ~RawClient();

  // Trusts only the certificate in `trusted`, and shows its own if there is one.
  bool StartTls(const std::string& trusted, const TlsFiles& own = {});
  void Send(const std::string& bytes);
  // Until the server closes the connection, or `marker` has come.
  std::string Receive(const std::string& marker = "");

 private:
  int socket_;
  TlsContext context_{nullptr, SSL_CTX_free};
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, SSL_free};
};

// Polls for up to 30 seconds.
bool Eventually(const std::function<bool()>& condition);

bool SearchesRunning(Service& service, int count);

}  // namespace meshplan::server
