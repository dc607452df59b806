#include "server/service/tokens.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "server/service/text_file.h"

namespace meshplan::server {

absl::StatusOr<Tokens> Tokens::Read(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, "--token-file"));
  Tokens tokens;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    const std::vector<absl::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    if (words.empty() || words[0][0] == '#') continue;
    if ((words.size() > 1 && words[1][0] != '#') ||
        !std::all_of(words[0].begin(), words[0].end(), absl::ascii_isgraph)) {
      return BadInput("--token-file", absl::StrCat("line ", number,
                                                   " is no token; write one word of ASCII a line"));
    }
    tokens.digests_.push_back(Hash(words[0]));
  }
  return tokens;
}

absl::Status Tokens::Check(absl::string_view authorization) const {
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "this server needs a token; send 'authorization: Bearer TOKEN'");
  }
  const Digest given = Hash(absl::StripAsciiWhitespace(authorization.substr(kScheme.size())));
  bool known = false;
  for (const Digest& digest : digests_) {
    known |= CRYPTO_memcmp(digest.data(), given.data(), given.size()) == 0;
  }
  if (known) return absl::OkStatus();
  return absl::UnauthenticatedError(
      "this server does not know the token; ask its operator for one");
}

Tokens::Digest Tokens::Hash(absl::string_view token) {
  Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

}  // namespace meshplan::server
