#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "core/base/status.h"
#include "google/protobuf/message.h"

namespace meshplan::server {

// Refuses what no field may hold, at any depth: unknown fields and enum values, NaN and infinity,
// and oversized strings and files. Errors name the field's path, after `prefix` if there is one.
absl::Status CheckMessage(const google::protobuf::Message& message, absl::string_view prefix = "");

// The first of those checks, for this message's own fields alone.
absl::Status CheckKnownFields(const google::protobuf::Message& message);

absl::Status CheckRange(absl::string_view field, int64_t value, int64_t min, int64_t max);
absl::Status CheckRealRange(absl::string_view field, double value, double min, double max);
absl::Status CheckLength(absl::string_view field, int64_t length, int64_t max);
absl::Status CheckRequestBytes(size_t bytes);
absl::Status CheckValueCount(absl::string_view field, size_t values);

}  // namespace meshplan::server
