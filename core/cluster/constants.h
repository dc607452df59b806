#pragma once

#include <span>

#include "core/base/status.h"

namespace meshplan {

// What data sheets do not say about a cluster. KnownConstants() describes each.
struct Constants {
  double gemm_efficiency = 0.8;
  double quantized_gemm_efficiency = 0.7;
  double attention_efficiency = 0.68;
  double part_speed = 1;
  double hbm_efficiency = 0.8;
  double launch_seconds = 3e-05;
  double scale_up_efficiency = 0.75;
  double scale_up_latency_seconds = 6e-06;
  double context_bytes = 7.5e+08;
  double rdma_efficiency = 0.93;
  double rdma_latency_seconds = 1e-05;
  double tcp_node_bytes_per_second = 4e+09;
  double tcp_latency_seconds = 0.0001;
  double all_to_all_efficiency = 0.85;
  double send_efficiency = 0.8;
  double dispatch_efficiency = 0.9;
  double gemm_ramp_depth = 200;
  double attention_dropout_factor = 1.3;
  double deterministic_attention_factor = 1.3;
  double fsdp_flash_factor = 1.2;
  double block_scaling_factor = 1.1;
  double deepspeed_stream_factor = 1.2;
  double fsdp_stream_factor = 1.2;
  double dtensor_launch_factor = 3.5;
  double overlap_price = 0.2;
  double tp_overlap_price = 0.3;
  double user_buffer_price = 0.3;
  double ep_overlap_price = 0.4;
  double offload_price = 0.1;
  double pipeline_pass_seconds = 0.0002;
  double step_overhead_seconds = 0.01;
  double speed_spread = 0.01;
  double routing_spread = 0.2;

  bool operator==(const Constants&) const = default;
};

// What a constant is a property of: an architecture, one part of it, a network or the software.
enum class ConstantOwner { kDevice, kPart, kLink, kSoftware };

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
