#include "server/service/text_file.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "core/base/text.h"

namespace meshplan::server {

absl::StatusOr<std::string> ReadTextFile(const std::string& path, absl::string_view field) {
  constexpr size_t kMaxBytes = size_t{1} << 20;
  std::string bytes(kMaxBytes + 1, '\0');
  std::FILE* file = std::fopen(path.c_str(), "rbe");
  int error = file == nullptr ? errno : 0;
  if (file != nullptr) {
    bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file));
    error = std::ferror(file) != 0 ? errno : bytes.size() > kMaxBytes ? EFBIG : 0;
    std::fclose(file);
  }
  if (error == 0) return CleanText(bytes);
  return BadInput(field, absl::StrCat("cannot read ", Quoted(path), ": ",
                                      std::generic_category().message(error)));
}

}  // namespace meshplan::server
