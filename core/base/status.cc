#include "core/base/status.h"

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace meshplan {
namespace {

constexpr absl::string_view kFieldPayload = "meshplan/field";

absl::Status WithField(absl::StatusCode code, absl::string_view field, absl::string_view message) {
  absl::Status status(code, absl::StrCat(field, ": ", message));
  status.SetPayload(kFieldPayload, absl::Cord(field));
  return status;
}

}  // namespace

absl::Status BadInput(absl::string_view field, absl::string_view message) {
  return WithField(absl::StatusCode::kInvalidArgument, field, message);
}

absl::Status NotSupported(absl::string_view field, absl::string_view message) {
  return WithField(absl::StatusCode::kUnimplemented, field, message);
}

std::string FieldOf(const absl::Status& status) {
  return std::string(status.GetPayload(kFieldPayload).value_or(absl::Cord()));
}

}  // namespace meshplan
