#include "tests/server/fixtures.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace meshplan::server {
namespace {

std::string Printed(const std::function<void(BIO*)>& print) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> memory(BIO_new(BIO_s_mem()), BIO_free);
  print(memory.get());
  std::string text(BIO_ctrl_pending(memory.get()), '\0');
  BIO_read(memory.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

}  // namespace

TempFolder::TempFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "meshplan-XXXXXX";
  folder_ = mkdtemp(pattern.data());
}

TempFolder::~TempFolder() { std::filesystem::remove_all(folder_); }

std::string TempFolder::Write(const std::string& name, const std::string& contents) const {
  std::ofstream(Path("new")) << contents;
  std::filesystem::rename(Path("new"), Path(name));
  return Path(name);
}

Identity Identity::Make() {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> cert(X509_new(), X509_free);
  X509_gmtime_adj(X509_getm_notBefore(cert.get()), -3600);
  X509_gmtime_adj(X509_getm_notAfter(cert.get()), 3600);
  X509_NAME* name = X509_get_subject_name(cert.get());
  constexpr unsigned char kHost[] = "localhost";
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, kHost, -1, -1, 0);
  X509_set_issuer_name(cert.get(), name);
  X509_set_pubkey(cert.get(), key.get());
  X509_sign(cert.get(), key.get(), EVP_sha256());
  return {Printed([&](BIO* out) { PEM_write_bio_X509(out, cert.get()); }), Printed([&](BIO* out) {
            PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

TlsFiles Identity::WriteTo(const TempFolder& folder, const std::string& name) const {
  return {.cert = folder.Write(name + ".crt", cert_pem),
          .key = folder.Write(name + ".key", key_pem)};
}

RawClient::RawClient(int port) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
  std::signal(SIGPIPE, SIG_IGN);
  const sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
  // Shorter than the server's own limits, so that a test cannot pass by waiting for those.
  const timeval patience = {.tv_sec = 9};
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
}

RawClient::~RawClient() { close(socket_); }

bool RawClient::StartTls(const std::string& trusted, const TlsFiles& own) {
  context_.reset(SSL_CTX_new(TLS_client_method()));
  SSL_CTX_load_verify_locations(context_.get(), trusted.c_str(), nullptr);
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
  if (own.enabled()) {
    SSL_CTX_use_certificate_chain_file(context_.get(), own.cert.c_str());
    SSL_CTX_use_PrivateKey_file(context_.get(), own.key.c_str(), SSL_FILETYPE_PEM);
  }
  tls_.reset(SSL_new(context_.get()));
  SSL_set_fd(tls_.get(), socket_);
  return SSL_connect(tls_.get()) == 1;
}

void RawClient::Send(const std::string& bytes) {
  if (tls_ != nullptr) {
    SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()));
  } else {
    send(socket_, bytes.data(), bytes.size(), 0);
  }
}

std::string RawClient::Receive(const std::string& marker) {
  std::string received;
  std::array<char, 65536> part{};
  while (marker.empty() || !absl::StrContains(received, marker)) {
    errno = 0;
    const ssize_t count = tls_ != nullptr ? SSL_read(tls_.get(), part.data(), part.size())
                                          : read(socket_, part.data(), part.size());
    EXPECT_FALSE(count < 0 && errno == EAGAIN) << "the server neither answers nor closes";
    if (count <= 0) break;
    received.append(part.data(), count);
  }
  return received;
}

bool Eventually(const std::function<bool()>& condition) {
  for (const Stopwatch waited; waited.seconds() < 30;) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return false;
}

bool SearchesRunning(Service& service, int count) {
  const std::string line = absl::StrCat("meshplan_in_flight{lane=\"searches\"} ", count);
  return Eventually([&] { return absl::StrContains(service.MetricsText(), line); });
}

}  // namespace meshplan::server
