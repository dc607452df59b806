#include "core/frameworks/export/settings.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace meshplan::exports {
namespace {

using Path = std::vector<std::string>;

std::string Indent(size_t depth) { return std::string(2 * depth, ' '); }

std::string JoinLiterals(const std::vector<Literal>& items, absl::string_view separator) {
  return absl::StrJoin(items, separator,
                       [](std::string* out, const Literal& item) { *out += item.text(); });
}

// Calls `write` with each setting's path, how many of its sections are open already, and how many
// were open before it.
template <class Write>
void ForEachSetting(const Settings& settings, Write write) {
  Path open;
  for (const auto& [key, value] : settings) {
    const Path path = absl::StrSplit(key, '.');
    const auto kept = std::mismatch(open.begin(), open.end(), path.begin(), path.end() - 1).first;
    write(path, static_cast<size_t>(kept - open.begin()), open.size(), value.text());
    open.assign(path.begin(), path.end() - 1);
  }
}

}  // namespace

Literal::Literal(int value) : text_(absl::StrCat(value)) {}

// YAML 1.1 takes an exponent for text unless the number has a point.
Literal::Literal(double value) : text_(absl::StrFormat("%.9g", value)) {
  if (!absl::StrContains(text_, '.')) text_.insert(std::min(text_.find('e'), text_.size()), ".0");
}

Literal::Literal(const std::string& value)
    : text_(absl::StrCat("\"",
                         absl::StrReplaceAll(
                             value, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"\t", "\\t"}}),
                         "\"")) {}

Literal Literal::List(const std::vector<Literal>& items) {
  Literal list;
  list.text_ = absl::StrCat("[", JoinLiterals(items, ", "), "]");
  return list;
}

Literal Literal::Lines(const std::vector<Literal>& items, int indent) {
  const std::string line = "\n" + Indent(indent + 1);
  Literal list;
  list.text_ = absl::StrCat("[", line, JoinLiterals(items, "," + line), "\n", Indent(indent), "]");
  return list;
}

void Append(Settings more, Settings& settings) {
  std::move(more.begin(), more.end(), std::back_inserter(settings));
}

std::string ToJson(const Settings& settings) {
  std::string text;
  size_t depth = 0;
  const auto close_to = [&](size_t kept) {
    for (; depth > kept; --depth) absl::StrAppend(&text, "\n", Indent(depth), "}");
  };
  ForEachSetting(settings, [&](const Path& path, size_t kept, size_t, const std::string& value) {
    close_to(kept);
    if (!text.empty()) text += ",";
    for (; depth + 1 < path.size(); ++depth) {
      absl::StrAppend(&text, "\n", Indent(depth + 1), "\"", path[depth], "\": {");
    }
    absl::StrAppend(&text, "\n", Indent(depth + 1), "\"", path.back(), "\": ", value);
  });
  close_to(0);
  return absl::StrCat("{", text, "\n}\n");
}

std::string ToToml(const Settings& settings) {
  std::string text;
  ForEachSetting(
      settings, [&](const Path& path, size_t kept, size_t before, const std::string& value) {
        if (kept != before || kept + 1 != path.size()) {
          absl::StrAppend(&text, "\n[", absl::StrJoin(path.begin(), path.end() - 1, "."), "]\n");
        }
        absl::StrAppend(&text, path.back(), " = ", value, "\n");
      });
  return text;
}

std::string ToYaml(const Settings& settings) {
  std::string text;
  ForEachSetting(settings, [&](const Path& path, size_t kept, size_t, const std::string& value) {
    if (kept == 0) text += "\n";
    for (size_t depth = kept; depth + 1 < path.size(); ++depth) {
      absl::StrAppend(&text, Indent(depth), path[depth], ":\n");
    }
    absl::StrAppend(&text, Indent(path.size() - 1), path.back(), ": ", value, "\n");
  });
  return text;
}

}  // namespace meshplan::exports
