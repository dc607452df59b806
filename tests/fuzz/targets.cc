#include "tests/fuzz/targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/cli/files/hub.h"
#include "client/cli/flags/values.h"
#include "server/handlers/handlers.h"
#include "server/http/router.h"
#include "server/messages/binary.h"
#include "server/messages/json.h"
#include "server/service/tokens.h"
#include "tests/fuzz/outcome.h"

namespace meshplan::fuzz {

double seconds_of_work = 60;

namespace {

using Parser = bool (*)(absl::string_view bytes);

bool Select(absl::string_view input, std::initializer_list<Parser> parsers) {
  if (input.empty()) return false;
  return parsers.begin()[static_cast<unsigned char>(input[0] - '0') % parsers.size()](
      input.substr(1));
}

bool Serve(const auto& request) {
  return CheckOutcome(server::Handle(request, {.max_seconds = seconds_of_work, .max_threads = 1}));
}

void Fill(v1::File* file, absl::string_view bytes) { file->set_data(std::string(bytes)); }

v1::EstimateRequest SmallJob() {
  v1::EstimateRequest request;
  request.mutable_model()->set_name("llama-3.1-8b");
  request.mutable_layout()->set_gpus(16);
  return request;
}

// An export quotes text from the user's files.
bool EstimateAndExport(const v1::EstimateRequest& estimate) {
  if (!Serve(estimate)) return false;
  v1::ExportRequest request;
  *request.mutable_estimate() = estimate;
  request.set_format(v1::EXPORT_FORMAT_SLURM);
  Serve(request);
  return true;
}

bool HfConfig(absl::string_view bytes) {
  v1::EstimateRequest request = SmallJob();
  Fill(request.mutable_model()->mutable_hf_config(), bytes);
  return Serve(request);
}

bool ClusterFile(absl::string_view bytes) {
  v1::EstimateRequest request = SmallJob();
  Fill(request.mutable_cluster()->mutable_file(), bytes);
  return EstimateAndExport(request);
}

bool PlanFile(absl::string_view bytes) {
  v1::EstimateRequest request;
  Fill(request.mutable_saved_plan(), bytes);
  return Serve(request);
}

bool TokenFile(absl::string_view bytes) {
  const int file = memfd_create("tokens", MFD_CLOEXEC);
  Require(write(file, bytes.data(), bytes.size()) == std::ssize(bytes), "a file can be written",
          "");
  const auto tokens = server::Tokens::Read(absl::StrCat("/proc/self/fd/", file));
  close(file);
  if (tokens.ok()) Require(!tokens->Check("Bearer ").ok(), "no file admits an empty token", bytes);
  return tokens.ok();
}

bool MeasurementFile(absl::string_view bytes) {
  v1::CalibrateRequest request;
  Fill(request.add_files(), bytes);
  return Serve(request);
}

template <bool kLenient>
bool LaunchScript(absl::string_view bytes) {
  v1::EstimateRequest request;
  Fill(request.mutable_script()->mutable_file(), bytes);
  request.set_lenient(kLenient);
  return EstimateAndExport(request);
}

bool FlagValue(absl::string_view text) {
  bool accepted = cli::ParseInteger(text).ok();
  for (const char* placeholder : {"SIZE", "COUNT", "SECONDS", "SHARE", "X"}) {
    const absl::StatusOr<double> value = cli::ParseQuantity(text, placeholder);
    Require(std::isfinite(value.value_or(0)), "a quantity is finite", text);
    accepted |= value.ok();
  }
  accepted |= cli::ParseHubId(text).has_value();
  v1::Pool pool;
  v1::Recompute recompute;
  accepted |= cli::ParseGpuCounts(text, *pool.mutable_gpus()).ok();
  accepted |= cli::ParsePool(text, pool).ok();
  accepted |= cli::ParseRecompute(text, recompute).ok();
  return accepted;
}

template <typename Request>
bool AnyRequest(absl::string_view bytes) {
  Request request;
  const absl::Status parsed = absl::StartsWith(bytes, "{") ? server::ParseJson(bytes, "", request)
                                                           : server::ParseBinary(bytes, request);
  if (!parsed.ok()) CheckRefusal(parsed);
  return parsed.ok() && Serve(request);
}

// The verb, the path and the headers, one a line, as the HTTP library hands them over.
bool HttpRequestHead(absl::string_view text) {
  static const server::Log kSilent;
  static const server::HttpOptions kOptions = {.allowed_origins = {"https://dash.example"}};
  static const auto kService = server::Service::Create({}, kSilent).value();
  const std::vector<std::string> lines = absl::StrSplit(text, '\n');
  if (lines.size() < 2) return false;
  server::HttpHead head = {.verb = lines[0], .path = lines[1]};
  for (const std::string& line : std::span(lines).subspan(2)) {
    const std::pair<std::string, std::string> header =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    head.headers.insert(header);
  }
  return !server::Router(*kService, kOptions).Screen(head).has_value();
}

}  // namespace

bool Files(absl::string_view input) {
  return Select(input, {HfConfig, ClusterFile, PlanFile, TokenFile});
}

bool Measurements(absl::string_view input) { return Select(input, {MeasurementFile}); }

bool Requests(absl::string_view input) {
  return Select(input, {AnyRequest<v1::InspectRequest>, AnyRequest<v1::EstimateRequest>,
                        AnyRequest<v1::BatchEstimateRequest>, AnyRequest<v1::SearchRequest>,
                        AnyRequest<v1::StreamSearchRequest>, AnyRequest<v1::ExportRequest>,
                        AnyRequest<v1::CalibrateRequest>, AnyRequest<v1::ListCatalogRequest>,
                        HttpRequestHead});
}

bool Scripts(absl::string_view input) {
  return Select(input, {LaunchScript<false>, LaunchScript<true>, FlagValue});
}

}  // namespace meshplan::fuzz
