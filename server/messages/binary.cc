#include "server/messages/binary.h"

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/coded_stream.h"
#include "server/messages/check.h"
#include "server/messages/limits.h"

namespace meshplan::server {
namespace {

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// Adds the values in a message to `count` without building them, and gives up past the limit.
// False if the bytes are malformed. No message of the API holds itself, which bounds the depth.
bool CountValues(absl::string_view bytes, const google::protobuf::Descriptor& type, size_t& count) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  while (!input.ExpectAtEnd() && ++count <= limits::kRequestValues) {
    const uint32_t tag = input.ReadTag();
    const uint32_t wire_type = tag & 7;
    uint64_t number = 0;
    if (wire_type == kFixed64 || wire_type == kFixed32) {
      if (!input.Skip(wire_type == kFixed64 ? 8 : 4)) return false;
      continue;
    }
    if (tag == 0 || !input.ReadVarint64(&number)) return false;
    if (wire_type == kVarint) continue;

    const absl::string_view contents = bytes.substr(input.CurrentPosition(), number);
    if (wire_type != kDelimited || contents.size() != number) return false;
    input.Skip(static_cast<int>(number));
    const auto* field = type.FindFieldByNumber(static_cast<int>(tag >> 3));
    if (field == nullptr) continue;
    if (field->is_packable()) count += contents.size();
    if (field->message_type() != nullptr && !CountValues(contents, *field->message_type(), count)) {
      return false;
    }
  }
  return true;
}

}  // namespace

absl::Status ParseBinary(absl::string_view bytes, google::protobuf::Message& message) {
  RETURN_IF_ERROR(CheckRequestBytes(bytes.size()));
  size_t values = 0;
  // A value takes at least a byte, so most requests need no counting.
  const bool well_formed = bytes.size() <= limits::kRequestValues ||
                           CountValues(bytes, *message.GetDescriptor(), values);
  RETURN_IF_ERROR(CheckValueCount("request", values));
  if (well_formed && message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return absl::OkStatus();
  }
  return BadInput("request", absl::StrCat("is no valid ", message.GetDescriptor()->name(),
                                          "; strings must be UTF-8, so send a file as `data`"));
}

}  // namespace meshplan::server
