#pragma once

#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/cluster/cluster.h"
#include "core/job/job.h"
#include "core/layout/layout.h"

// proto/meshplan/v1/export.proto documents the fields of the same names.
namespace meshplan {

enum class ExportFormat { kMegatron, kBridge, kDeepSpeed, kTorchtitan, kSlurm, kJobSet };

struct ExportOptions {
  std::string job_name;
  std::string entrypoint;
  std::vector<std::string> extra_args;
  std::string account;
  std::string time_limit;
  std::string image;
};

struct ExportedFile {
  std::string text;
  std::string file_name;
  std::vector<std::string> unexpressed;  // what the format cannot say, for people
};

absl::StatusOr<ExportedFile> Export(ExportFormat format, const Job& job, const Cluster& cluster,
                                    const Layout& layout, const ExportOptions& options);

}  // namespace meshplan
