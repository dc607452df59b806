#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/cluster/cluster.h"

// proto/meshplan/v1/calibration.proto documents the fields of the same names.
namespace meshplan {

struct MeasurementFile {
  std::string name;
  std::string bytes;
};

struct FitError {
  std::string quantity;
  int measurements = 0;
  double before = 0;
  double after = 0;
};

struct ConstantChange {
  std::string name;
  double before = 0;
  double after = 0;
};

struct FileReport {
  std::string name;
  std::string kind;
  int used_lines = 0;
  int unusable_lines = 0;
  std::vector<std::string> problems;
};

struct Calibration {
  Cluster cluster;
  std::vector<FitError> errors;
  std::vector<ConstantChange> changes;
  std::vector<FileReport> files;
  Warnings warnings;
};

// Fits the constants of `start`, which are also the priors, to measurements taken on it. A file
// with nothing usable is refused.
absl::StatusOr<Calibration> Calibrate(const Cluster& start, std::span<const MeasurementFile> files,
                                      const std::function<bool()>& should_stop = {});

}  // namespace meshplan
