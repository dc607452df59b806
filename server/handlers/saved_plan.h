#pragma once

#include "core/base/status.h"
#include "meshplan/v1/export.pb.h"

namespace meshplan::server {

inline constexpr int kPlanFormatVersion = 1;

// Reads the bytes of a plan file of this version or an earlier one.
absl::StatusOr<v1::SavedPlan> ReadSavedPlan(absl::string_view bytes);

}  // namespace meshplan::server
