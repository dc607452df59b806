#include "core/calibration/calibrate.h"

#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/cluster/cluster_file.h"
#include "server/handlers/handlers.h"
#include "server/handlers/sources.h"
#include "server/handlers/stop_signal.h"
#include "server/messages/check.h"
#include "server/messages/fields.h"
#include "server/messages/inputs.h"
#include "server/messages/limits.h"
#include "server/messages/outputs.h"

namespace meshplan::server {
namespace {

void Copy(auto& message, Is<FitError> auto& value) {
  FIELD(quantity);
  FIELD(measurements);
  FIELD(before);
  FIELD(after);
}

void Copy(auto& message, Is<ConstantChange> auto& value) {
  FIELD(name);
  FIELD(before);
  FIELD(after);
}

void Copy(auto& message, Is<FileReport> auto& value) {
  FIELD(name);
  FIELD(kind);
  FIELD(used_lines);
  FIELD(unusable_lines);
  FIELD(problems);
}

absl::StatusOr<std::vector<MeasurementFile>> ReadFiles(const v1::CalibrateRequest& request) {
  if (request.files().empty()) {
    return BadInput(
        "files", "is empty; give training logs, run records, nccl-tests output or DCGM telemetry");
  }
  RETURN_IF_ERROR(CheckLength("files", request.files_size(), limits::kCalibrationFiles));
  std::vector<MeasurementFile> files;
  for (const v1::File& file : request.files()) {
    const std::string field = absl::StrCat("files[", files.size(), "]");
    ASSIGN_OR_RETURN(const absl::string_view bytes, Contents(file, field));
    files.push_back({file.name().empty() ? field : file.name(), std::string(bytes)});
  }
  return files;
}

}  // namespace

absl::StatusOr<v1::CalibrateResponse> Handle(const v1::CalibrateRequest& request,
                                             const CallOptions& options) {
  StopSignal stopped(options);
  RETURN_IF_ERROR(CheckMessage(request));
  Notes notes;
  ASSIGN_OR_RETURN(const Hardware start, ResolveHardware(request.cluster(), {}, {}, notes));
  ASSIGN_OR_RETURN(const std::vector<MeasurementFile> files, ReadFiles(request));
  ASSIGN_OR_RETURN(Calibration result, Calibrate(start.cluster, files, std::ref(stopped)));
  result.cluster.name = request.name();
  if (request.name().empty()) {
    result.cluster.name =
        absl::StrCat(absl::StripSuffix(start.cluster.name, "-calibrated"), "-calibrated");
  }
  RETURN_IF_ERROR(Validate(result.cluster));
  if (request.cluster().source_case() == v1::Cluster::SOURCE_NOT_SET) {
    result.warnings.push_back(
        {"assumed_cluster",
         absl::StrCat("no cluster was given, so the fit started from ", start.cluster.name),
         "cluster"});
  }

  v1::CalibrateResponse response;
  response.set_cluster_file(AsUtf8(WriteClusterFile(result.cluster)));
  Write(result.cluster, *response.mutable_cluster());
  for (const FitError& error : result.errors) Copy(*response.add_fit_errors(), error);
  for (const ConstantChange& change : result.changes) Copy(*response.add_changes(), change);
  for (const FileReport& file : result.files) Copy(*response.add_files(), file);
  Write(result.warnings, *response.mutable_warnings());
  return response;
}

}  // namespace meshplan::server
