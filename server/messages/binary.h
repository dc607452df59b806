#pragma once

#include "absl/strings/string_view.h"
#include "core/base/status.h"
#include "google/protobuf/message.h"

namespace meshplan::server {

// Parses Protobuf's wire format, within the limits on a request.
absl::Status ParseBinary(absl::string_view bytes, google::protobuf::Message& message);

}  // namespace meshplan::server
