#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace meshplan {

// `field` is the request field, launch flag or file key at fault, and `message` gives the cause
// and the remedy. The status reads "field: message".
absl::Status BadInput(absl::string_view field, absl::string_view message);
absl::Status NotSupported(absl::string_view field, absl::string_view message);

// The field that one of the above named, or nothing.
std::string FieldOf(const absl::Status& status);

struct Warning {
  std::string code;  // stable, in lower_snake_case
  std::string message;
  std::string field;

  bool operator==(const Warning&) const = default;
};
using Warnings = std::vector<Warning>;

}  // namespace meshplan

#define MESHPLAN_JOIN_TOKENS(a, b) a##b
#define MESHPLAN_JOIN(a, b) MESHPLAN_JOIN_TOKENS(a, b)

#define RETURN_IF_ERROR(expression)                                            \
  do {                                                                         \
    if (absl::Status failure_ = (expression); !failure_.ok()) return failure_; \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define MESHPLAN_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                 \
  if (!result.ok()) return result.status();                   \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, expression) \
  MESHPLAN_ASSIGN_OR_RETURN(MESHPLAN_JOIN(result_, __LINE__), target, expression)
