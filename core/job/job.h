#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/model/model.h"

// What the search does not vary. proto/meshplan/v1/job.proto documents the fields of the same
// names; the defaults here are its modern recipe.
namespace meshplan {

enum class Dtype { kFp32, kBf16, kFp16, kFp8 };
enum class Quantization { kNone, kFp8Delayed, kFp8Tensorwise, kFp8Blockwise, kMxfp8, kNvfp4 };
enum class OptimizerKind { kAdam, kSgd, kMuon };
enum class AttentionBackend { kAuto, kFlash, kFused, kUnfused };
enum class LossKernel { kUnfused, kNative, kTe };
enum class CudaGraphs { kNone, kMixer, kLayer, kIteration };
enum class Dispatcher { kAllGather, kAllToAll, kDeepEp, kHybridEp };
enum class FrameworkName { kMegatron, kDeepSpeed, kFsdp };
enum class FsdpKind { kWhenNeeded, kMegatron, kTorch };

constexpr int BytesOf(Dtype dtype) {
  return dtype == Dtype::kFp32 ? 4 : dtype == Dtype::kFp8 ? 1 : 2;
}

struct Precision {
  Dtype dtype = Dtype::kBf16;
  Dtype grad_dtype = Dtype::kFp32;
  Quantization quantization = Quantization::kNone;
  bool quantized_params = false;

  bool operator==(const Precision&) const = default;
};

struct Optimizer {
  OptimizerKind kind = OptimizerKind::kAdam;
  bool precision_aware = false;
  Dtype master_dtype = Dtype::kFp32;
  Dtype exp_avg_dtype = Dtype::kFp32;
  Dtype exp_avg_sq_dtype = Dtype::kFp32;

  bool operator==(const Optimizer&) const = default;
};

struct Kernels {
  AttentionBackend attention = AttentionBackend::kAuto;
  LossKernel loss = LossKernel::kNative;
  bool transformer_engine = true;
  bool gradient_accumulation_fusion = true;
  bool rope_fusion = true;
  bool activation_fusion = true;
  bool dropout_fusion = true;
  bool softmax_fusion = true;
  bool softmax_in_fp32 = false;
  bool deterministic = false;
  CudaGraphs cuda_graphs = CudaGraphs::kNone;
  bool dataloader_mask = false;

  bool operator==(const Kernels&) const = default;
};

struct Routing {
  Dispatcher dispatcher = Dispatcher::kAllToAll;
  bool grouped_gemm = true;
  bool permute_fusion = true;
  bool router_fusion = true;
  bool router_in_fp32 = true;
  double capacity_factor = 0;  // 0: dropless
  bool pad_to_capacity = false;
  bool force_balanced = false;

  bool operator==(const Routing&) const = default;
};

struct Overlap {
  bool grad_reduce = true;
  bool param_gather = true;
  bool tp = true;
  bool pp = true;
  bool ep = false;
  bool shared_experts = false;
  bool delay_weight_grads = false;
  int deferred_output_grads = 0;

  bool operator==(const Overlap&) const = default;
};

inline constexpr int kMaxDeferredOutputGrads = 4096;

inline constexpr int kOldestMegatronVersion = 13;
inline constexpr int kNewestMegatronVersion = 19;

struct Framework {
  FrameworkName name = FrameworkName::kMegatron;
  int version = kNewestMegatronVersion;  // the N of Megatron core 0.N
  FsdpKind fsdp = FsdpKind::kWhenNeeded;
  bool fsdp_fp32_grads = false;
  bool expandable_segments = true;
  bool has_zero_bubble = false;
  bool has_dual_pipe = false;
  std::vector<std::string> other_args;

  bool operator==(const Framework&) const = default;
};

struct Lora {
  int rank = 0;  // 0: everything is trained
  bool mixer = true;
  bool feed_forward = true;

  bool operator==(const Lora&) const = default;
};

struct Job {
  Model model;
  int seq_length = 0;
  int global_batch_size = 0;
  Precision precision;
  Optimizer optimizer;
  Kernels kernels;
  Routing routing;
  Overlap overlap;
  Framework framework;
  double attention_dropout = 0;
  double hidden_dropout = 0;
  int vocab_multiple = 128;
  int padded_vocab_size = 0;  // 0: derived from vocab_multiple and TP
  Lora lora;
  int packed_mean_length = 0;  // 0: no packing

  bool operator==(const Job&) const = default;
};

// Refuses an invalid model, and values out of range. Everything downstream relies on it.
absl::Status Validate(const Job& job);

}  // namespace meshplan
