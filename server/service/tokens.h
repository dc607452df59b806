#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/base/status.h"

namespace meshplan::server {

// The bearer tokens that a server accepts. Only their hashes are kept.
class Tokens {
 public:
  // One token a line; blank lines and # comments are skipped. Errors never quote the file.
  static absl::StatusOr<Tokens> Read(const std::string& path);

  bool empty() const { return digests_.empty(); }

  // Checks the value of an Authorization header, in a time that says nothing of the tokens.
  absl::Status Check(absl::string_view authorization) const;

 private:
  using Digest = std::array<unsigned char, 32>;
  static Digest Hash(absl::string_view token);

  std::vector<Digest> digests_;
};

}  // namespace meshplan::server
