#pragma once

#include <span>

#include "core/base/status.h"

namespace meshplan {

// What data sheets do not say about a cluster. KnownConstants() describes each.
struct Constants {
  double gemm_efficiency = 0.75;
  double attention_efficiency = 0.6;
  double hbm_efficiency = 0.8;
  double launch_seconds = 2e-5;
  double speed_spread = 0.015;
  double scale_up_efficiency = 0.75;
  double scale_up_latency_seconds = 2e-6;
  double rdma_efficiency = 0.85;
  double rdma_latency_seconds = 1e-5;
  double tcp_node_bytes_per_second = 4e9;
  double tcp_latency_seconds = 1e-4;
  double context_bytes = 1e9;

  bool operator==(const Constants&) const = default;
};

// What a constant is a property of.
enum class ConstantOwner { kDevice, kLink, kSoftware };

struct ConstantInfo {
  absl::string_view name;  // in cluster files and the API
  double Constants::*member;
  ConstantOwner owner;
  double min;
  double max;
  double prior_log_sigma;  // how far a fit may move it on weak evidence; 0: it is never fitted
  absl::string_view meaning;
};

std::span<const ConstantInfo> KnownConstants();

// Refuses an unknown name and a value out of range.
absl::Status SetConstant(absl::string_view name, double value, Constants& constants);

}  // namespace meshplan
