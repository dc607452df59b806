#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace meshplan::exports {

// A value as JSON writes it, which YAML and, but for null, TOML read the same way.
class Literal {
 public:
  // NOLINTBEGIN(google-explicit-constructor): settings are written as tables of plain values.
  Literal(std::nullptr_t) : text_("null") {}
  Literal(bool value) : text_(value ? "true" : "false") {}
  Literal(int value);
  Literal(double value);
  Literal(const char* value) : Literal(std::string(value)) {}
  Literal(const std::string& value);
  // NOLINTEND(google-explicit-constructor)

  static Literal List(const std::vector<Literal>& items);
  // One item a line, for a list at this indent.
  static Literal Lines(const std::vector<Literal>& items, int indent);

  const std::string& text() const { return text_; }

 private:
  Literal() = default;

  std::string text_;
};

// Values by dotted path, such as "model.seq_length". Those of one section stand together.
using Settings = std::vector<std::pair<std::string, Literal>>;

void Append(Settings more, Settings& settings);

std::string ToJson(const Settings& settings);
std::string ToToml(const Settings& settings);
std::string ToYaml(const Settings& settings);

}  // namespace meshplan::exports
