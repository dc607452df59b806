#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.h"
#include "nlohmann/json.hpp"
#include "server/messages/json.h"
#include "server/messages/reflection.h"

namespace meshplan::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// To print default values, Protobuf 3.21 builds a tree of some 25 times the text's size, and it
// orders a map's keys at random. This writes the same JSON straight out, with the keys sorted.
class JsonWriter {
 public:
  explicit JsonWriter(Spacing spacing) : indented_(spacing == Spacing::kIndented) {}

  std::string Document(const Message& message) && {
    Object(message);
    if (indented_) text_ += '\n';
    return std::move(text_);
  }

 private:
  void Object(const Message& message) {
    Begin('{');
    for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
      const FieldDescriptor& field = *message.GetDescriptor()->field(i);
      if (field.has_presence() && !message.GetReflection()->HasField(message, &field)) continue;
      Key(field.name());
      if (field.is_map()) {
        Map(message, field);
      } else if (field.is_repeated()) {
        List(message, field);
      } else {
        Value(message, field, 0);
      }
    }
    End('}');
  }

  void List(const Message& message, const FieldDescriptor& field) {
    Begin('[');
    for (int i = 0, size = message.GetReflection()->FieldSize(message, &field); i < size; ++i) {
      Item();
      Value(message, field, i);
    }
    End(']');
  }

  // The API's maps all have strings as keys.
  void Map(const Message& message, const FieldDescriptor& field) {
    const google::protobuf::Descriptor& type = *field.message_type();
    std::map<std::string, const Message*> entries;
    for (int i = 0; i < message.GetReflection()->FieldSize(message, &field); ++i) {
      const Message& entry = message.GetReflection()->GetRepeatedMessage(message, &field, i);
      entries[entry.GetReflection()->GetString(entry, type.map_key())] = &entry;
    }
    Begin('{');
    for (const auto& [key, entry] : entries) {
      Key(key);
      Value(*entry, *type.map_value(), 0);
    }
    End('}');
  }

  void Value(const Message& message, const FieldDescriptor& field, int index) {
    switch (field.type()) {
      case FieldDescriptor::TYPE_MESSAGE:
        return Object(FIELD_VALUE(Message));
      case FieldDescriptor::TYPE_ENUM:
        return String(FIELD_VALUE(Enum)->name());
      case FieldDescriptor::TYPE_BOOL:
        return absl::StrAppend(&text_, FIELD_VALUE(Bool) ? "true" : "false");
      case FieldDescriptor::TYPE_INT32:
        return absl::StrAppend(&text_, FIELD_VALUE(Int32));
      case FieldDescriptor::TYPE_INT64:
        return absl::StrAppend(&text_, "\"", FIELD_VALUE(Int64), "\"");
      case FieldDescriptor::TYPE_DOUBLE:
        return Real(FIELD_VALUE(Double));
      case FieldDescriptor::TYPE_BYTES:
        return String(absl::Base64Escape(FIELD_VALUE(String)));
      default:  // Protobuf stops the program if the API gains a type that is no string either
        return String(FIELD_VALUE(String));
    }
  }

  // The shortest digits that read back as the same number.
  void Real(double number) {
    if (std::isnan(number)) return String("NaN");
    if (std::isinf(number)) return String(number > 0 ? "Infinity" : "-Infinity");
    std::array<char, 32> digits{};
    text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  }

  void String(const std::string& text) {
    const auto plain = [](char letter) {
      return absl::ascii_isprint(letter) && letter != '"' && letter != '\\';
    };
    if (std::ranges::all_of(text, plain)) return absl::StrAppend(&text_, "\"", text, "\"");
    text_ += nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }

  void Key(const std::string& key) {
    Item();
    String(key);
    text_ += indented_ ? ": " : ":";
  }

  void Item() {
    if (!empty_) text_ += ',';
    empty_ = false;
    NewLine();
  }

  void Begin(char bracket) {
    text_ += bracket;
    ++depth_;
    empty_ = true;
  }

  void End(char bracket) {
    --depth_;
    if (!empty_) NewLine();
    text_ += bracket;
    empty_ = false;
  }

  void NewLine() {
    if (indented_) text_.append("\n").append(depth_, ' ');
  }

  const bool indented_;
  std::string text_;
  size_t depth_ = 0;
  bool empty_ = true;  // the open object or list has no item yet
};

}  // namespace

std::string ToJson(const Message& message, Spacing spacing) {
  return JsonWriter(spacing).Document(message);
}

}  // namespace meshplan::server
