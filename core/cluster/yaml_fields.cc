#include "core/cluster/yaml_fields.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/text.h"

namespace meshplan {
namespace {

constexpr size_t kMaxYamlBytes = size_t{512} << 10;
constexpr int kMaxYamlNodes = 2000;
constexpr size_t kMaxYamlDepth = 16;

// Builds the tree from the parser's events. yaml-cpp's own tree follows aliases, which can loop or
// blow up, and keeps repeated keys without a word.
class YamlTreeBuilder : public YAML::EventHandler {
 public:
  YamlNode TakeRoot() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override {
    Add(Start(mark, YamlNode::Kind::kNull));
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override {
    throw YAML::ParserException(mark, "aliases are not read; write the value out");
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& value) override {
    YamlNode scalar = Start(mark, YamlNode::Kind::kScalar);
    scalar.text = value;
    Add(std::move(scalar));
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/,
                       YAML::anchor_t /*anchor*/, YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({Start(mark, YamlNode::Kind::kList)});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({Start(mark, YamlNode::Kind::kMap)});
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  struct OpenNode {
    YamlNode node;
    std::optional<YamlNode> key;  // of a map, while its value is awaited
  };

  YamlNode Start(const YAML::Mark& mark, YamlNode::Kind kind) {
    if (++nodes_ > kMaxYamlNodes) throw YAML::ParserException(mark, "too many values");
    if (open_.size() > kMaxYamlDepth) throw YAML::ParserException(mark, "nested too deeply");
    mark_ = mark;
    return {.kind = kind, .line = mark.line + 1};
  }

  void Close() {
    YamlNode node = std::move(open_.back().node);
    open_.pop_back();
    Add(std::move(node));
  }

  void Add(YamlNode node) {
    if (open_.empty()) {
      if (root_.kind == YamlNode::Kind::kNull) {
        root_ = std::move(node);
      } else if (node.kind != YamlNode::Kind::kNull) {
        throw YAML::ParserException(mark_, "a second document starts above here; keep one");
      }
      return;
    }
    OpenNode& parent = open_.back();
    if (parent.key) {
      node.key = std::move(parent.key->text);
      node.line = parent.key->line;
      parent.key.reset();
    } else if (parent.node.kind == YamlNode::Kind::kMap) {
      CheckKey(node, parent.node);
      parent.key = std::move(node);
      return;
    }
    parent.node.children.push_back(std::move(node));
  }

  void CheckKey(const YamlNode& key, const YamlNode& map) const {
    if (key.kind != YamlNode::Kind::kScalar) {
      throw YAML::ParserException(mark_, "a key must be plain text");
    }
    const auto first = std::ranges::find(map.children, key.text, &YamlNode::key);
    if (first == map.children.end()) return;
    throw YAML::ParserException(
        mark_, absl::StrCat(Quoted(key.text), " is also on line ", first->line, "; keep one"));
  }

  YamlNode root_;
  std::vector<OpenNode> open_;
  YAML::Mark mark_;
  int nodes_ = 0;
};

}  // namespace

absl::StatusOr<YamlNode> ParseYaml(absl::string_view bytes, absl::string_view field) {
  if (bytes.size() > kMaxYamlBytes) {
    return BadInput(field, absl::StrCat("the file is over ", kMaxYamlBytes >> 10,
                                        " KiB; is it the right one?"));
  }
  std::istringstream text(CleanText(bytes));
  YamlTreeBuilder builder;
  try {
    YAML::Parser parser(text);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const bool tabs = text.view().find("\n\t") != std::string_view::npos;
    return BadInput(
        field, absl::StrCat("line ", error.mark.line + 1, ": ", CleanText(error.msg.substr(0, 200)),
                            tabs ? "; YAML is indented with spaces, not tabs" : ""));
  }
  return builder.TakeRoot();
}

YamlValue YamlValue::operator[](absl::string_view key) {
  asked_keys_.emplace_back(key);
  YamlValue found(nullptr, absl::StrCat(path_, ".", key), *error_);
  if (!Is(YamlNode::Kind::kMap, "keys with values, as in 'key: value'")) return found;
  const std::string wanted = FoldName(key);
  for (const YamlNode& child : node_->children) {
    if (child.kind == YamlNode::Kind::kNull || FoldName(child.key) != wanted) continue;
    if (found) found.Fail(absl::StrCat("is also on line ", child.line, "; keep one"));
    found.node_ = &child;
  }
  return found;
}

void YamlValue::RefuseOtherKeys() const {
  if (node_ == nullptr || node_->kind != YamlNode::Kind::kMap) return;
  for (const YamlNode& child : node_->children) {
    const std::string folded = FoldName(child.key);
    const auto matches = [&](const std::string& key) { return FoldName(key) == folded; };
    if (std::ranges::any_of(asked_keys_, matches)) continue;
    std::string remedy = DidYouMean(child.key, asked_keys_);
    if (remedy.empty()) remedy = absl::StrCat("; the keys are ", absl::StrJoin(asked_keys_, ", "));
    // A misspelt key explains more than the missing value that it causes.
    *error_ = BadInput(
        path_, absl::StrCat("line ", child.line, ": unknown key ", Quoted(child.key), remedy));
    return;
  }
}

std::vector<YamlValue> YamlValue::Entries() const {
  std::vector<YamlValue> entries;
  if (!Is(YamlNode::Kind::kMap, "keys with values, as in 'key: value'")) return entries;
  for (const YamlNode& child : node_->children) entries.emplace_back(&child, path_, *error_);
  return entries;
}

std::vector<YamlValue> YamlValue::Items() const {
  if (is_scalar()) return {*this};
  std::vector<YamlValue> items;
  if (!Is(YamlNode::Kind::kList, "a list, with '- ' before each item")) return items;
  for (const YamlNode& child : node_->children) {
    items.emplace_back(&child, absl::StrCat(path_, "[", items.size(), "]"), *error_);
  }
  return items;
}

void YamlValue::Read(std::string& text) const {
  if (!Is(YamlNode::Kind::kScalar, "one value")) return;
  // A block scalar ends in a line break that nobody means.
  text = node_->text.substr(0, node_->text.find_last_not_of('\n') + 1);
}

void YamlValue::Read(bool& flag) const {
  constexpr absl::string_view kWanted = "true or false";
  if (!Is(YamlNode::Kind::kScalar, kWanted) || absl::SimpleAtob(node_->text, &flag)) return;
  Fail(absl::StrCat(Quoted(node_->text), " is not ", kWanted));
}

void YamlValue::Read(int& count) const {
  double value = count;
  Read(value);
  if (value == std::floor(value) && std::abs(value) <= INT32_MAX) {
    count = static_cast<int>(value);
  } else {
    Fail(absl::StrCat(Quoted(node_->text), " is not a whole number below 2^31"));
  }
}

void YamlValue::Read(double& value, Dimension dimension) const {
  if (!Is(YamlNode::Kind::kScalar, QuantityExample(dimension))) return;
  if (const std::optional<double> parsed = ParseQuantity(node_->text, dimension)) {
    value = *parsed;
  } else {
    Fail(absl::StrCat(Quoted(node_->text), " is not ", QuantityExample(dimension)));
  }
}

void YamlValue::ReadBytes(int64_t& bytes) const {
  if (node_ == nullptr) return;
  double value = 0;
  Read(value, Dimension::kBytes);
  bytes = std::llround(std::clamp(value, -1e18, 1e18));
}

void YamlValue::Fail(absl::string_view message) const {
  const std::string line = node_ != nullptr ? absl::StrCat("line ", node_->line, ": ") : "";
  error_->Update(BadInput(path_, absl::StrCat(line, message)));
}

void YamlValue::FailUnless(const absl::Status& status) const {
  if (status.ok()) return;
  const absl::string_view message = status.message();
  Fail(FieldOf(status) == path_ ? message.substr(path_.size() + 2) : message);
}

const YamlValue& YamlValue::Required() const {
  if (node_ == nullptr) Fail("is missing; add it, or use 'extends' to start from the catalog");
  return *this;
}

bool YamlValue::Is(YamlNode::Kind kind, absl::string_view wanted) const {
  if (node_ == nullptr) return false;
  if (node_->kind != kind) Fail(absl::StrCat("expected ", wanted));
  return node_->kind == kind;
}

int YamlValue::ChoiceIndex(std::span<const absl::string_view> names, int fallback) const {
  if (!Is(YamlNode::Kind::kScalar, "one value")) return fallback;
  const auto match = std::ranges::find(names, FoldName(node_->text), FoldName);
  if (match != names.end()) return static_cast<int>(match - names.begin());
  Fail(absl::StrCat(Quoted(node_->text), " is none of ", absl::StrJoin(names, ", ")));
  return fallback;
}

}  // namespace meshplan
