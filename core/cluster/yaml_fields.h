#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/cluster/units.h"

// YAML as a small tree, and typed access to it with errors that name the key and its line.
namespace meshplan {

struct YamlNode {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  int line = 0;
  std::string key;   // in the map that holds it
  std::string text;  // of a scalar
  std::vector<YamlNode> children;
};

// Reads one document within a budget of size, nodes and depth. Refuses aliases and repeated keys.
absl::StatusOr<YamlNode> ParseYaml(absl::string_view bytes, absl::string_view field);

// One value of a document, which may be absent. A Read of an absent value leaves its target as it
// is. The first fault goes to `error`, so that a reader is a plain list of keys.
class YamlValue {
 public:
  YamlValue(const YamlNode* node, std::string path, absl::Status& error)
      : node_(node), path_(std::move(path)), error_(&error) {}

  explicit operator bool() const { return node_ != nullptr; }
  bool is_scalar() const { return node_ != nullptr && node_->kind == YamlNode::Kind::kScalar; }
  const std::string& key() const { return node_->key; }

  // A map's value. Letter case and punctuation of the key do not matter.
  YamlValue operator[](absl::string_view key);
  // Refuses the first key of the map that operator[] has not been asked for.
  void RefuseOtherKeys() const;

  std::vector<YamlValue> Entries() const;  // of a map
  std::vector<YamlValue> Items() const;    // of a list; a lone scalar is a list of one

  void Read(std::string& text) const;
  void Read(bool& flag) const;
  void Read(int& count) const;
  void Read(double& value, Dimension dimension = Dimension::kNone) const;
  void ReadBytes(int64_t& bytes) const;

  // `names` lists the enum's values in order.
  template <class Enum>
  void ReadChoice(Enum& choice, std::span<const absl::string_view> names) const {
    choice = static_cast<Enum>(ChoiceIndex(names, static_cast<int>(choice)));
  }

  void Fail(absl::string_view message) const;
  void FailUnless(const absl::Status& status) const;
  // Fails if the value is absent.
  const YamlValue& Required() const;

 private:
  bool Is(YamlNode::Kind kind, absl::string_view wanted) const;
  int ChoiceIndex(std::span<const absl::string_view> names, int fallback) const;

  const YamlNode* node_;
  std::string path_;
  absl::Status* error_;
  std::vector<std::string> asked_keys_;
};

}  // namespace meshplan
