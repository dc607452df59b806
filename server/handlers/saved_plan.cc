#include "server/handlers/saved_plan.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "server/messages/check.h"
#include "server/messages/json.h"

namespace meshplan::server {

absl::StatusOr<v1::SavedPlan> ReadSavedPlan(absl::string_view bytes) {
  v1::SavedPlan saved;
  const absl::Status parsed = ParseJson(bytes, "saved_plan", saved);
  if (!parsed.ok()) {
    // Another version, or another kind of file, explains more than its first strange key does.
    saved.Clear();
    if (!ParseJson(bytes, "saved_plan", saved, UnknownKeys::kSkip).ok()) return parsed;
  }
  if (saved.format_version() < 1) {
    return BadInput("saved_plan.format_version",
                    "is missing, so this is no plan file; write one with the plan export");
  }
  if (saved.format_version() > kPlanFormatVersion) {
    return NotSupported(
        "saved_plan.format_version",
        absl::StrCat("is ", saved.format_version(), ", from release ",
                     Quoted(saved.estimator_version()), ", and this one reads up to ",
                     kPlanFormatVersion, "; upgrade meshplan"));
  }
  RETURN_IF_ERROR(parsed);
  RETURN_IF_ERROR(CheckMessage(saved, "saved_plan"));
  for (const auto& [part, present] : {std::pair{"model", saved.has_model()},
                                      {"job", saved.has_job()},
                                      {"cluster", saved.has_cluster()},
                                      {"plan.layout", saved.plan().has_layout()}}) {
    if (!present) {
      return BadInput(absl::StrCat("saved_plan.", part), "is missing; save the plan again");
    }
  }
  return saved;
}

}  // namespace meshplan::server
