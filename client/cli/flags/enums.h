#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/generated_enum_reflection.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

// The API's enums as words of the command line: VIEW_PER_COUNT is "per-count".
namespace meshplan::cli {

std::string EnumWord(const google::protobuf::EnumDescriptor& type, int number);

template <class Enum>
std::string WordFor(Enum value) {
  return EnumWord(*google::protobuf::GetEnumDescriptor<Enum>(), value);
}

// Shorter still, for a table's cell. ParseEnum reads it too.
std::string ShortWord(const std::string& word);

// All but the unspecified value.
std::vector<std::string> EnumWords(const google::protobuf::EnumDescriptor& type);

// Letter case and punctuation do not matter.
absl::StatusOr<int> ParseEnum(const google::protobuf::EnumDescriptor& type, absl::string_view word);

}  // namespace meshplan::cli
