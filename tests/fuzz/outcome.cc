#include "tests/fuzz/outcome.h"

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/stubs/common.h"

namespace meshplan::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr size_t kStatusBytes = 4096;

void CheckNumber(const FieldDescriptor& field, double value) {
  const bool is_amount = absl::EndsWith(field.name(), "bytes") ||
                         absl::EndsWith(field.name(), "seconds") ||
                         absl::EndsWith(field.name(), "parameters") || field.name() == "space";
  if (std::isfinite(value) && (value >= 0 || !is_amount)) return;
  Require(false, "numbers are finite, and amounts not negative",
          absl::StrCat(field.full_name(), " = ", value));
}

// `index` is negative for a field that is not repeated.
void CheckValue(const Message& message, const FieldDescriptor* field, int index) {
  const google::protobuf::Reflection& values = *message.GetReflection();
  if (field->type() == FieldDescriptor::TYPE_MESSAGE) {
    CheckReply(index < 0 ? values.GetMessage(message, field)
                         : values.GetRepeatedMessage(message, field, index));
  } else if (field->type() == FieldDescriptor::TYPE_STRING) {
    const std::string text = index < 0 ? values.GetString(message, field)
                                       : values.GetRepeatedString(message, field, index);
    Require(google::protobuf::internal::IsStructurallyValidUTF8(text), "text is UTF-8",
            field->full_name());
  } else if (field->type() == FieldDescriptor::TYPE_DOUBLE) {
    CheckNumber(*field, index < 0 ? values.GetDouble(message, field)
                                  : values.GetRepeatedDouble(message, field, index));
  } else if (field->type() == FieldDescriptor::TYPE_INT64 && index < 0) {
    CheckNumber(*field, static_cast<double>(values.GetInt64(message, field)));
  }
}

}  // namespace

void Require(bool holds, absl::string_view claim, absl::string_view evidence) {
  if (holds) return;
  std::cerr << "It does not hold that " << claim << ": " << evidence << "\n";
  std::abort();
}

void CheckRefusal(const absl::Status& status) {
  Require(absl::IsInvalidArgument(status) || absl::IsUnimplemented(status) ||
              absl::IsDeadlineExceeded(status) || absl::IsCancelled(status),
          "a refusal blames the input or the clock", status.ToString());
  Require(!status.message().empty() && status.message().size() <= kStatusBytes,
          "a refusal has a short message", status.ToString());
}

void CheckReply(const Message& reply) {
  std::vector<const FieldDescriptor*> fields;
  reply.GetReflection()->ListFields(reply, &fields);
  for (const FieldDescriptor* field : fields) {
    const int size = field->is_repeated() ? reply.GetReflection()->FieldSize(reply, field) : 0;
    for (int index = field->is_repeated() ? 0 : -1; index < size; ++index) {
      CheckValue(reply, field, index);
    }
  }
}

}  // namespace meshplan::fuzz
