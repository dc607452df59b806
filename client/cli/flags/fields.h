#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/cli/flags/command_line.h"

// From flags to request fields. The field's type decides how the flag's value is read.
namespace meshplan::cli {

// The field at a dotted path, or null.
const google::protobuf::FieldDescriptor* FindField(const google::protobuf::Descriptor& type,
                                                   absl::string_view path);

// The same in whichever request has it.
const google::protobuf::FieldDescriptor* FindRequestField(absl::string_view path);

// Applies the flags whose field is `prefix` and then a path in `message`, reading any files that
// they name. A repeated flag adds to a list and otherwise replaces its earlier value.
absl::Status ApplyFlags(const Arguments& arguments, google::protobuf::Message& message,
                        absl::string_view prefix = "");

// The same failure, blamed on a flag.
absl::Status Blame(absl::string_view flag, const absl::Status& status);

}  // namespace meshplan::cli
