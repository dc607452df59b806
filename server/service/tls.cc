#include "server/service/tls.h"

#include <openssl/err.h>

#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "server/service/text_file.h"

namespace meshplan::server {
namespace {

absl::Status Unusable(absl::string_view field, const std::string& path, absl::string_view wanted) {
  ERR_clear_error();
  RETURN_IF_ERROR(ReadTextFile(path, field).status());
  return BadInput(field, absl::StrCat(Quoted(path), " does not hold ", wanted, " in PEM form"));
}

}  // namespace

absl::StatusOr<TlsContext> LoadTls(const TlsFiles& files) {
  TlsContext owner(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* context = owner.get();
  if (context == nullptr) return absl::InternalError("OpenSSL cannot start");
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // Left alone, OpenSSL would ask the terminal for a pass phrase.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context, files.cert.c_str()) != 1) {
    return Unusable("--tls-cert", files.cert, "a certificate");
  }
  if (SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return Unusable("--tls-key", files.key, "that certificate's key, unencrypted and");
  }
  if (files.client_ca.empty()) return owner;

  if (SSL_CTX_load_verify_locations(context, files.client_ca.c_str(), nullptr) != 1) {
    return Unusable("--tls-client-ca", files.client_ca, "a certificate");
  }
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Without one, a verified client that resumes its session is turned away.
  constexpr unsigned char kSessionContext[] = "meshplan";
  SSL_CTX_set_session_id_context(context, kSessionContext, sizeof(kSessionContext));
  return owner;
}

}  // namespace meshplan::server
