#include "server/messages/utf8.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "core/base/text.h"

namespace meshplan::server {

std::string AsUtf8(absl::string_view text) {
  const bool ascii = std::all_of(text.begin(), text.end(), absl::ascii_isascii);
  return ascii ? std::string(text) : CleanText(text);
}

std::string Shortened(absl::string_view text, size_t max_bytes) {
  std::string clean = AsUtf8(text);
  if (clean.size() <= max_bytes) return clean;
  while ((static_cast<unsigned char>(clean[max_bytes]) & 0xC0) == 0x80) --max_bytes;
  return clean.substr(0, max_bytes) + "...";
}

}  // namespace meshplan::server
