#include "core/base/text.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace meshplan {
namespace {

void AppendUtf8(uint32_t code, std::string& out) {
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr uint32_t kLead[] = {0, 0xC0, 0xE0, 0xF0};
  out += static_cast<char>(kLead[trailing] | code >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

bool IsSurrogate(uint32_t code) { return code >= 0xD800 && code < 0xE000; }

// The length of the UTF-8 sequence that starts `text`, or 0 if it is not one.
size_t Utf8Length(absl::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = lead >= 0xF8   ? 0
                        : lead >= 0xF0 ? 4
                        : lead >= 0xE0 ? 3
                        : lead >= 0xC0 ? 2
                                       : 0;
  if (length == 0 || length > text.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  return code >= kSmallest[length] && code <= 0x10FFFF && !IsSurrogate(code) ? length : 0;
}

std::string FromUtf8OrLatin1(absl::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    size_t valid = 0;
    for (size_t length = 1; length > 0 && valid < bytes.size(); valid += length) {
      length = Utf8Length(bytes.substr(valid));
    }
    text.append(bytes.data(), valid);
    if (valid < bytes.size()) AppendUtf8(static_cast<uint8_t>(bytes[valid++]), text);
    bytes.remove_prefix(valid);
  }
  return text;
}

std::string FromUtf16(absl::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> uint32_t {
    if (at + 1 >= bytes.size()) return 0;
    return static_cast<uint8_t>(bytes[at + (big_endian ? 0 : 1)]) << 8 |
           static_cast<uint8_t>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if (code >> 10 == 0x36 && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    AppendUtf8(IsSurrogate(code) ? 0xFFFD : code, text);
  }
  return text;
}

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string CleanText(absl::string_view bytes) {
  std::string text;
  if (absl::ConsumePrefix(&bytes, "\xFF\xFE")) {
    text = FromUtf16(bytes, /*big_endian=*/false);
  } else if (absl::ConsumePrefix(&bytes, "\xFE\xFF")) {
    text = FromUtf16(bytes, /*big_endian=*/true);
  } else {
    text = FromUtf8OrLatin1(bytes);
  }
  // A byte order mark stands in the middle of files that were joined.
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}, {"\uFEFF", ""}, {"\u00A0", " "}}, &text);
  return text;
}

std::string Quoted(absl::string_view text) {
  constexpr size_t kShownBytes = 80;
  std::string shown = FromUtf8OrLatin1(text.substr(0, 2 * kShownBytes));
  if (shown.size() > kShownBytes) {
    size_t end = kShownBytes;
    while ((static_cast<uint8_t>(shown[end]) & 0xC0) == 0x80) --end;
    shown.resize(end);
    shown += "...";
  }
  std::replace_if(shown.begin(), shown.end(), absl::ascii_iscntrl, ' ');
  return absl::StrCat("'", shown, "'");
}

std::string FoldName(absl::string_view name) {
  std::string folded;
  for (const char letter : name) {
    if (absl::ascii_isalnum(letter)) folded += absl::ascii_tolower(letter);
  }
  return folded;
}

std::string ClosestName(absl::string_view name, std::span<const std::string> known) {
  const std::string wanted = FoldName(name.substr(0, 128));
  std::string closest;
  size_t nearest = SIZE_MAX;
  for (const std::string& candidate : known) {
    const std::string folded = FoldName(candidate);
    const size_t distance = EditDistance(wanted, folded);
    const bool close = distance <= wanted.size() / 3 + 1 ||
                       (wanted.size() >= 3 && absl::StrContains(folded, wanted));
    if (close && distance < nearest) {
      closest = candidate;
      nearest = distance;
    }
  }
  return closest;
}

std::string DidYouMean(absl::string_view name, std::span<const std::string> known) {
  const std::string closest = ClosestName(name, known);
  return closest.empty() ? "" : absl::StrCat("; did you mean '", closest, "'?");
}

}  // namespace meshplan
