#include "core/model/json_fields.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/limits.h"
#include "core/base/text.h"

namespace meshplan {

struct JsonNode {
  enum class Kind { kNull, kScalar, kList, kObject };

  Kind kind = Kind::kNull;
  std::string key;                 // in the object that holds it
  std::string text;                // of any scalar: people quote numbers, and mean the number
  std::vector<JsonNode> children;  // an object's are sorted by key

  bool operator==(const JsonNode&) const = default;
};

struct JsonDocument {
  JsonNode root;
  std::vector<std::string> conflicting_keys;
  absl::Status status;
};

namespace {

constexpr int kMaxJsonValues = 500'000;

size_t StringLength(absl::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

size_t CommentLength(absl::string_view text) {
  if (absl::StartsWith(text, "/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  const bool to_line_end = text[0] == '#' || absl::StartsWith(text, "//");
  return to_line_end ? std::min(text.find('\n'), text.size()) : 0;
}

// Strict JSON with the same line numbers.
std::string StrictJson(absl::string_view text) {
  constexpr std::pair<absl::string_view, absl::string_view> kBareWords[] = {
      {"Infinity", "\"Infinity\""}, {"-Infinity", "\"-Infinity\""},
      {"NaN", "\"NaN\""},           {"True", "true"},
      {"False", "false"},           {"None", "null"}};
  std::string strict;
  size_t last_token = 0;
  while (!text.empty()) {
    if (const size_t comment = CommentLength(text); comment > 0) {
      strict.append(std::ranges::count(text.substr(0, comment), '\n'), '\n');
      strict += ' ';
      text.remove_prefix(comment);
      continue;
    }
    const auto* word = std::ranges::find_if(kBareWords, [&](const auto& bare) {
      return text[0] == bare.first[0] && absl::StartsWith(text, bare.first);
    });
    const bool bare = word != std::end(kBareWords);
    const size_t length = bare ? word->first.size() : text[0] == '"' ? StringLength(text) : 1;
    const absl::string_view token = bare ? word->second : text.substr(0, length);
    if ((token == "}" || token == "]") && strict[last_token] == ',') strict[last_token] = ' ';
    if (!absl::ascii_isspace(token[0])) last_token = strict.size();
    absl::StrAppend(&strict, token);
    text.remove_prefix(length);
  }
  return strict;
}

// Builds the tree from the parser's events. nlohmann's own tree has no bound on depth, and drops
// repeated keys without a word.
class JsonTreeBuilder : public nlohmann::json::json_sax_t {
 public:
  JsonTreeBuilder(absl::string_view text, JsonDocument& document)
      : text_(text), document_(document) {}

  const std::string& error() const { return error_; }

  bool null() override { return Add(JsonNode::Kind::kNull, ""); }
  bool boolean(bool value) override { return Scalar(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return Scalar(absl::StrCat(value)); }
  bool number_unsigned(uint64_t value) override { return Scalar(absl::StrCat(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return Scalar(text); }
  bool string(std::string& text) override { return Scalar(text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_array(size_t /*size*/) override { return Add(JsonNode::Kind::kList, ""); }
  bool start_object(size_t /*size*/) override { return Add(JsonNode::Kind::kObject, ""); }
  bool key(std::string& text) override {
    key_ = text;
    return true;
  }
  bool end_array() override {
    open_.pop_back();
    return true;
  }
  bool end_object() override {
    std::vector<JsonNode>& members = open_.back()->children;
    std::ranges::stable_sort(members, {}, &JsonNode::key);
    for (size_t i = 1; i < members.size(); ++i) {
      if (members[i].key == members[i - 1].key && members[i] != members[i - 1]) {
        document_.conflicting_keys.push_back(members[i].key);
      }
    }
    return end_array();
  }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*cause*/) override {
    if (position > text_.size()) return Stop("the JSON ends early; is the file cut short?");
    const absl::string_view read = text_.substr(0, std::max<size_t>(position, 1) - 1);
    const size_t start = std::max(read.rfind('\n') + 1, std::max<size_t>(read.size(), 40) - 40);
    const absl::string_view near = text_.substr(start, text_.find('\n', start) - start);
    return Stop(absl::StrCat("line ", std::ranges::count(read, '\n') + 1, " is not JSON, near ",
                             Quoted(absl::StripAsciiWhitespace(near))));
  }

 private:
  bool Scalar(std::string text) { return Add(JsonNode::Kind::kScalar, std::move(text)); }

  bool Add(JsonNode::Kind kind, std::string text) {
    if (++values_ > kMaxJsonValues) return Stop(absl::StrCat("over ", kMaxJsonValues, " values"));
    if (open_.size() >= limits::kNestingDepth) {
      return Stop(absl::StrCat("nested over ", limits::kNestingDepth, " deep"));
    }
    JsonNode& node = open_.empty() ? document_.root : open_.back()->children.emplace_back();
    node = {.kind = kind, .key = std::exchange(key_, ""), .text = std::move(text)};
    if (kind >= JsonNode::Kind::kList) open_.push_back(&node);
    return true;
  }

  bool Stop(std::string error) {
    error_ = std::move(error);
    return false;
  }

  absl::string_view text_;
  JsonDocument& document_;
  std::vector<JsonNode*> open_;
  std::string key_;
  std::string error_;
  int values_ = 0;
};

}  // namespace

absl::StatusOr<JsonValue> JsonValue::Parse(absl::string_view bytes, absl::string_view field) {
  if (bytes.size() > limits::kFileBytes) {
    return BadInput(field, absl::StrCat("the file is over ", limits::kFileBytes >> 20,
                                        " MiB; is it the right one?"));
  }
  const std::string text = StrictJson(CleanText(bytes));
  if (absl::StripAsciiWhitespace(text).empty()) return BadInput(field, "the file is empty");
  auto document = std::make_shared<JsonDocument>();
  JsonTreeBuilder builder(text, *document);
  if (!nlohmann::json::sax_parse(text, &builder)) return BadInput(field, builder.error());
  if (document->root.kind != JsonNode::Kind::kObject) {
    return BadInput(field, "expected a JSON object, between { and }");
  }
  return JsonValue(document, &document->root, std::string(field));
}

JsonValue JsonValue::operator[](absl::string_view keys) const {
  const auto at = [&](absl::string_view path) {
    return JsonValue(document_, Descend(path), absl::StrCat(field_, ".", path));
  };
  JsonValue best = at(keys.substr(0, keys.find('|')));
  for (const absl::string_view path : absl::StrSplit(keys, '|')) {
    if (best) break;
    if (JsonValue other = at(path); other || (best.absent() && !other.absent())) best = other;
  }
  return best;
}

const JsonNode* JsonValue::Descend(absl::string_view path) const {
  const JsonNode* node = node_;
  for (const absl::string_view name : absl::StrSplit(path, '.')) {
    if (node == nullptr || node->kind != JsonNode::Kind::kObject) return nullptr;
    const auto key_of = [](const JsonNode& member) { return absl::string_view(member.key); };
    const auto matches = std::ranges::equal_range(node->children, name, std::less(), key_of);
    node = matches.empty() ? nullptr : &matches.back();
  }
  return node;
}

JsonValue::operator bool() const { return !absent() && node_->kind != JsonNode::Kind::kNull; }

bool JsonValue::is_list() const { return !absent() && node_->kind == JsonNode::Kind::kList; }

absl::string_view JsonValue::key() const { return absent() ? absl::string_view() : node_->key; }

std::optional<std::string> JsonValue::Text() const {
  if (!*this || node_->kind != JsonNode::Kind::kScalar) return Expected("text");
  return node_->text;
}

std::optional<bool> JsonValue::Flag() const {
  bool flag = false;
  if (!*this || !absl::SimpleAtob(node_->text, &flag)) return Expected("true or false");
  return flag;
}

std::optional<double> JsonValue::Number() const {
  double number = 0;
  if (*this && absl::SimpleAtod(node_->text, &number) && std::isfinite(number)) return number;
  return Expected("a finite number");
}

std::optional<int> JsonValue::Int(int min, int max) const {
  double number = 0;
  const bool parsed = *this && absl::SimpleAtod(node_->text, &number);
  if (parsed && number >= min && number <= max && number == std::floor(number)) {
    return static_cast<int>(number);
  }
  return Expected(absl::StrCat("a whole number from ", min, " to ", max));
}

std::vector<JsonValue> JsonValue::Items() const {
  std::vector<JsonValue> items;
  if (!is_list()) {
    Expected("a list");
    return items;
  }
  for (const JsonNode& child : node_->children) items.push_back({document_, &child, field_});
  return items;
}

std::vector<JsonValue> JsonValue::Members() const {
  std::vector<JsonValue> members;
  if (!*this || node_->kind != JsonNode::Kind::kObject) {
    Expected("an object");
    return members;
  }
  for (const JsonNode& child : node_->children) members.push_back({document_, &child, field_});
  return members;
}

const std::vector<std::string>& JsonValue::conflicting_keys() const {
  return document_->conflicting_keys;
}

const absl::Status& JsonValue::status() const { return document_->status; }

void JsonValue::Fail(absl::string_view message) const {
  document_->status.Update(BadInput(field_, message));
}

void JsonValue::Refuse(absl::string_view message) const {
  document_->status.Update(NotSupported(field_, message));
}

std::nullopt_t JsonValue::Expected(absl::string_view wanted) const {
  if (!*this) return std::nullopt;
  const std::string found = node_->kind == JsonNode::Kind::kScalar ? Quoted(node_->text)
                            : is_list()                            ? "a list"
                                                                   : "an object";
  Fail(absl::StrCat("expected ", wanted, ", not ", found));
  return std::nullopt;
}

}  // namespace meshplan
