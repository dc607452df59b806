#include "client/cli/terminal/console.h"

#include <unistd.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace meshplan::cli {
namespace {

bool WantsColour(std::FILE* stream) { return IsTerminal(stream) && Env("NO_COLOR").empty(); }

// A failure stays in the stream's error flag, which is checked at exit.
void Put(std::FILE* stream, absl::string_view text) {
  (void)std::fwrite(text.data(), 1, text.size(), stream);
  (void)std::fflush(stream);
}

void PutLines(std::FILE* stream, const Lines& lines) {
  const bool colour = WantsColour(stream);
  std::string text;
  for (const Line& line : lines) absl::StrAppend(&text, line.Render(colour), "\n");
  Put(stream, text);
}

// In a log, a message stays on one line, where grep finds it.
void PutMessage(const Line& lead, absl::string_view message) {
  PutLines(stderr, IsTerminal(stderr) ? Hang(lead, message) : Lines{lead + message});
}

}  // namespace

std::string Env(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets variables.
  return value == nullptr ? "" : value;
}

bool IsTerminal(std::FILE* stream) { return isatty(fileno(stream)) != 0 && Env("TERM") != "dumb"; }

void Print(const Lines& lines) { PutLines(stdout, lines); }

void PrintToStderr(const Lines& lines) { PutLines(stderr, lines); }

void PrintDocument(absl::string_view text) {
  if (isatty(STDOUT_FILENO) == 0) return Put(stdout, text);
  Lines lines;
  for (const absl::string_view line : absl::StrSplit(absl::StripSuffix(text, "\n"), '\n')) {
    lines.emplace_back(line);
  }
  Print(lines);
}

void PrintError(absl::string_view message) { PutMessage({"error: ", Style::kRed}, message); }

void PrintWarning(absl::string_view message) { PutMessage({"warning: ", Style::kYellow}, message); }

void PrintNote(absl::string_view message) { PutMessage({}, message); }

void PrintStatus(const Line& line) {
  if (IsTerminal(stderr)) {
    Put(stderr, absl::StrCat("\r\x1b[K", line.Render(WantsColour(stderr))));
  } else if (!line.empty()) {
    PutLines(stderr, {line});
  }
}

}  // namespace meshplan::cli
