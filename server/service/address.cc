#include "server/service/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/un.h>

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"

namespace meshplan::server {
namespace {

// One address, since listening on some of a name's addresses would hide a port in use.
absl::StatusOr<std::string> LookUp(const std::string& host, absl::string_view field) {
  if (absl::EqualsIgnoreCase(host, "localhost")) return Address().ip;
  addrinfo* found = nullptr;
  std::array<char, NI_MAXHOST> ip{};
  int error = getaddrinfo(host.c_str(), nullptr, nullptr, &found);
  if (error == 0) {
    error = getnameinfo(found->ai_addr, found->ai_addrlen, ip.data(), ip.size(), nullptr, 0,
                        NI_NUMERICHOST);
    freeaddrinfo(found);
  }
  if (error == 0) return std::string(ip.data());
  return BadInput(field, absl::StrCat(Quoted(host), ": ", gai_strerror(error),
                                      "; give an IP address of this machine"));
}

}  // namespace

bool Address::is_local() const { return !path.empty() || IsLoopback(ip); }

std::string Address::ToString() const {
  if (!path.empty()) return absl::StrCat("unix:", path);
  return absl::StrContains(ip, ':') ? absl::StrCat("[", ip, "]:", port)
                                    : absl::StrCat(ip, ":", port);
}

absl::StatusOr<Address> ParseAddress(absl::string_view text, absl::string_view field) {
  Address address;
  if (absl::ConsumePrefix(&text, "unix:")) {
    constexpr size_t kMaxPath = sizeof(sockaddr_un::sun_path) - 1;
    address.path = std::string(absl::StripPrefix(text, "//"));
    if (!address.path.empty() && address.path.size() <= kMaxPath) return address;
    return BadInput(field, absl::StrCat("a socket's path must have 1 to ", kMaxPath, " bytes"));
  }
  const size_t colon = text.rfind(':');
  if (colon == 0 || colon == absl::string_view::npos ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > UINT16_MAX) {
    return BadInput(
        field, absl::StrCat(Quoted(text), " is not HOST:PORT; give one such as 127.0.0.1:50051"));
  }
  const absl::string_view host =
      absl::StripSuffix(absl::StripPrefix(text.substr(0, colon), "["), "]");
  ASSIGN_OR_RETURN(address.ip, LookUp(std::string(host), field));
  return address;
}

bool IsLoopback(const std::string& host) {
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return absl::EqualsIgnoreCase(host, "localhost");
}

}  // namespace meshplan::server
