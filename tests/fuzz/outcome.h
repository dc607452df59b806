#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/message.h"

namespace meshplan::fuzz {

// Aborts unless `holds`.
void Require(bool holds, absl::string_view claim, absl::string_view evidence);

// Requires that the status blames the input, in few enough words to travel as gRPC metadata.
void CheckRefusal(const absl::Status& status);

// Requires finite numbers, sizes and times that are not negative, and text that is UTF-8.
void CheckReply(const google::protobuf::Message& reply);

template <typename Reply>
bool CheckOutcome(const absl::StatusOr<Reply>& outcome) {
  outcome.ok() ? CheckReply(*outcome) : CheckRefusal(outcome.status());
  return outcome.ok();
}

}  // namespace meshplan::fuzz
