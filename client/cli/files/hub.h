#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

// The Hugging Face Hub, addressed as its own client does and by the same environment variables.
namespace meshplan::cli {

struct HubModel {
  std::string repo;  // "name" or "owner/name"
  std::string revision = "main";
};

// Reads REPO or REPO@REVISION; nothing if the Hub allows no such name.
std::optional<HubModel> ParseHubId(absl::string_view text);

// The model's config.json, from the local cache or else from the Hub. The cache is not written.
absl::StatusOr<std::string> FetchHubConfig(const HubModel& model);

}  // namespace meshplan::cli
