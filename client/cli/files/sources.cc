#include "client/cli/files/sources.h"

#include <google/protobuf/util/json_util.h>

#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/cli/files/files.h"
#include "client/cli/files/hub.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace meshplan::cli {
namespace {

bool IsFolder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

// Pipes count too.
bool IsFile(const std::string& path) {
  std::error_code ignored;
  return path == "-" || (std::filesystem::exists(path, ignored) && !IsFolder(path));
}

bool HasFileExtension(const std::string& source) {
  const std::string extension =
      absl::AsciiStrToLower(std::filesystem::path(source).extension().string());
  return extension == ".json" || extension == ".yaml" || extension == ".yml";
}

bool IsPlainName(const std::string& source) {
  return !absl::StrContains(source, '/') && !HasFileExtension(source) && !IsFile(source);
}

void SetContents(const std::string& name, std::string bytes, v1::File& file) {
  file.set_name(CleanText(name));
  // Text keeps --print-request readable, but only UTF-8 may travel as text.
  if (CleanText(bytes) == bytes) {
    file.set_text(std::move(bytes));
  } else {
    file.set_data(std::move(bytes));
  }
}

absl::Status LoadFromHub(absl::string_view id, v1::Model& model) {
  const std::optional<HubModel> hub_model = ParseHubId(id);
  if (!hub_model) {
    return absl::InvalidArgumentError(
        absl::StrCat(Quoted(id), " is not a Hub id; write OWNER/NAME or OWNER/NAME@REVISION"));
  }
  ASSIGN_OR_RETURN(std::string config, FetchHubConfig(*hub_model));
  SetContents(hub_model->repo, std::move(config), *model.mutable_hf_config());
  return absl::OkStatus();
}

}  // namespace

absl::Status LoadFile(const std::string& path, v1::File& file) {
  ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  SetContents(path == "-" ? "stdin" : path, std::move(bytes), file);
  return absl::OkStatus();
}

absl::Status LoadModel(const std::string& source, v1::Model& model) {
  if (absl::string_view id = source; absl::ConsumePrefix(&id, "hf:")) {
    return LoadFromHub(absl::StripPrefix(id, "//"), model);
  }
  const std::string config = std::filesystem::path(source) / "config.json";
  if (IsFolder(source) && (IsFile(config) || !IsPlainName(source))) {
    return LoadFile(config, *model.mutable_hf_config());
  }
  if (IsPlainName(source)) {
    model.set_name(CleanText(source));
    return absl::OkStatus();
  }
  const bool meant_as_path = IsFile(source) || HasFileExtension(source) || !ParseHubId(source);
  if (meant_as_path) return LoadFile(source, *model.mutable_hf_config());
  if (!IsFolder(source.substr(0, source.find('/')))) return LoadFromHub(source, model);
  return absl::NotFoundError(absl::StrCat(ReadFile(source).status().message(),
                                          " (for the model on the Hub, write hf:", source, ")"));
}

absl::Status LoadCluster(const std::string& source, v1::Cluster& cluster) {
  if (!IsPlainName(source)) return LoadFile(source, *cluster.mutable_file());
  cluster.set_name(CleanText(source));
  return absl::OkStatus();
}

absl::Status LoadJson(const std::string& path, google::protobuf::Message& message) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  const auto parsed = google::protobuf::util::JsonStringToMessage(CleanText(bytes), &message);
  if (parsed.ok()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("'", path, "' is not a ", message.GetTypeName(),
                                                 " in JSON: ", parsed.message().as_string()));
}

}  // namespace meshplan::cli
