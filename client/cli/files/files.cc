#include "client/cli/files/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/limits.h"
#include "core/base/numbers.h"
#include "core/base/text.h"

namespace meshplan::cli {
namespace {

namespace fs = std::filesystem;

struct FileCloser {
  void operator()(std::FILE* file) const { (void)std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, FileCloser>;

std::string SystemError() { return std::generic_category().message(errno); }

std::string SuggestNeighbour(const fs::path& missing) {
  constexpr size_t kMostNames = 2000;
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(missing.has_parent_path() ? missing.parent_path() : ".", error);
       !error && entry != fs::directory_iterator() && names.size() < kMostNames;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  return DidYouMean(missing.filename().string(), names);
}

absl::StatusOr<std::string> ReadStream(std::FILE* stream, absl::string_view name) {
  std::string contents;
  char block[1 << 16];
  while (const size_t count = std::fread(block, 1, sizeof block, stream)) {
    contents.append(block, count);
    if (std::ssize(contents) > limits::kFileBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, " is over the limit of ", limits::kFileBytes / kMiB,
                       " MiB; of a long log, the start is enough (head -n 20000)"));
    }
  }
  if (std::ferror(stream) != 0) {
    return absl::InvalidArgumentError(absl::StrCat("cannot read ", name, ": ", SystemError()));
  }
  if (contents.empty()) return absl::InvalidArgumentError(absl::StrCat(name, " is empty"));
  return contents;
}

// These leave the cause of a failure in errno.

bool WriteAll(int descriptor, absl::string_view contents) {
  while (!contents.empty()) {
    const ssize_t count = write(descriptor, contents.data(), contents.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) contents.remove_prefix(count);
  }
  return true;
}

bool WriteInPlace(const std::string& path, absl::string_view contents) {
  const OpenFile file(std::fopen(path.c_str(), "we"));
  return file != nullptr && WriteAll(fileno(file.get()), contents);
}

bool WriteAndRename(const fs::path& path, absl::string_view contents, const struct stat* old) {
  const fs::path draft = path.parent_path() / absl::StrCat(".meshplan-", std::random_device{}());
  const mode_t mode = absl::StartsWith(contents, "#!") ? 0777 : 0666;
  const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0) return false;
  const bool written = (old == nullptr || fchmod(descriptor, old->st_mode & 0777) == 0) &&
                       WriteAll(descriptor, contents) && fsync(descriptor) == 0;
  if (close(descriptor) == 0 && written && std::rename(draft.c_str(), path.c_str()) == 0) {
    return true;
  }
  const int cause = errno;
  unlink(draft.c_str());
  errno = cause;
  return false;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  if (path == "-") return ReadStream(stdin, "standard input");
  const std::string name = absl::StrCat("'", path, "'");
  const OpenFile file(std::fopen(path.c_str(), "rbe"));
  if (file != nullptr) return ReadStream(file.get(), name);
  if (errno == ENOENT) {
    return absl::NotFoundError(absl::StrCat("there is no file ", name, SuggestNeighbour(path)));
  }
  return absl::InvalidArgumentError(absl::StrCat("cannot read ", name, ": ", SystemError()));
}

absl::Status WriteFileAtomically(const std::string& path, absl::string_view contents) {
  struct stat old {};
  bool written = false;
  if (stat(path.c_str(), &old) != 0) {
    written = WriteAndRename(path, contents, nullptr);
  } else if (!S_ISREG(old.st_mode)) {
    written = WriteInPlace(path, contents);  // A pipe or a device must not be replaced.
  } else if (access(path.c_str(), W_OK) == 0) {
    std::error_code error;
    const fs::path target = fs::canonical(path, error);
    written = WriteAndRename(error ? fs::path(path) : target, contents, &old);
  }
  if (written) return absl::OkStatus();
  const bool bad_path = errno == ENOENT || errno == ENOTDIR || errno == EISDIR;
  return {bad_path ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kUnknown,
          absl::StrCat("cannot write '", path, "': ", SystemError())};
}

}  // namespace meshplan::cli
