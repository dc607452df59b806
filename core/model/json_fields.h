#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/status.h"

namespace meshplan {

struct JsonNode;
struct JsonDocument;

// Typed access to one value of a JSON document, which may be absent. A value of the wrong type
// reads as absent and is recorded in status(), so that a reader is a plain list of keys.
class JsonValue {
 public:
  // Reads an object as Python and people write it: any encoding that CleanText knows, comments,
  // trailing commas, and bare Infinity and NaN. Size, depth and values are bounded. `field` starts
  // the name of every field in an error.
  static absl::StatusOr<JsonValue> Parse(absl::string_view bytes, absl::string_view field);

  // The value at the first of `keys` that is there and not null, or else at the first that is
  // null. "a|b.c" means the key a, or else the key c of the object at b.
  JsonValue operator[](absl::string_view keys) const;

  bool absent() const { return node_ == nullptr; }
  // Neither absent nor null.
  explicit operator bool() const;
  bool is_list() const;
  const std::string& field() const { return field_; }

  std::optional<std::string> Text() const;
  std::optional<bool> Flag() const;
  std::optional<double> Number() const;  // finite
  std::optional<int> Int(int min, int max) const;
  std::vector<JsonValue> Items() const;    // of a list
  std::vector<JsonValue> Members() const;  // of an object, by key
  absl::string_view key() const;

  // Keys that one object of the document gives two different values. The last counts, as in Python.
  const std::vector<std::string>& conflicting_keys() const;

  // The document's first fault.
  const absl::Status& status() const;
  void Fail(absl::string_view message) const;
  void Refuse(absl::string_view message) const;  // as not supported

 private:
  JsonValue(std::shared_ptr<JsonDocument> document, const JsonNode* node, std::string field)
      : document_(std::move(document)), node_(node), field_(std::move(field)) {}

  const JsonNode* Descend(absl::string_view path) const;
  std::nullopt_t Expected(absl::string_view wanted) const;

  std::shared_ptr<JsonDocument> document_;
  const JsonNode* node_;
  std::string field_;
};

}  // namespace meshplan
