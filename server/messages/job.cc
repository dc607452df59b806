#include "core/job/job.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"
#include "server/messages/fields.h"
#include "server/messages/inputs.h"

namespace meshplan::server {
namespace {

SAME_ENUM(Dtype::kFp8, Dtype);
SAME_ENUM(Quantization::kNvfp4, Quantization);
SAME_ENUM(OptimizerKind::kMuon, OptimizerKind);
SAME_ENUM(AttentionBackend::kUnfused, AttentionBackend);
SAME_ENUM(LossKernel::kTe, LossKernel);
SAME_ENUM(CudaGraphs::kIteration, CudaGraphs);
SAME_ENUM(Dispatcher::kHybridEp, Dispatcher);
SAME_ENUM(FrameworkName::kFsdp, FrameworkName);
SAME_ENUM(FsdpKind::kTorch, FsdpKind);

void Copy(auto& message, Is<Precision> auto& value) {
  FIELD(dtype);
  FIELD(grad_dtype);
  FIELD(quantization);
  FIELD(quantized_params);
}

void Copy(auto& message, Is<Optimizer> auto& value) {
  FIELD(kind);
  FIELD(precision_aware);
  FIELD(master_dtype);
  FIELD(exp_avg_dtype);
  FIELD(exp_avg_sq_dtype);
}

void Copy(auto& message, Is<Kernels> auto& value) {
  FIELD(attention);
  FIELD(loss);
  FIELD(transformer_engine);
  FIELD(gradient_accumulation_fusion);
  FIELD(rope_fusion);
  FIELD(activation_fusion);
  FIELD(dropout_fusion);
  FIELD(softmax_fusion);
  FIELD(softmax_in_fp32);
  FIELD(deterministic);
  FIELD(cuda_graphs);
  FIELD(dataloader_mask);
}

void Copy(auto& message, Is<Routing> auto& value) {
  FIELD(dispatcher);
  FIELD(grouped_gemm);
  FIELD(permute_fusion);
  FIELD(router_fusion);
  FIELD(router_in_fp32);
  FIELD(capacity_factor);
  FIELD(pad_to_capacity);
  FIELD(force_balanced);
}

void Copy(auto& message, Is<Overlap> auto& value) {
  FIELD(grad_reduce);
  FIELD(param_gather);
  FIELD(tp);
  FIELD(pp);
  FIELD(ep);
  FIELD(shared_experts);
  FIELD(delay_weight_grads);
  FIELD(deferred_output_grads);
}

void Copy(auto& message, Is<Framework> auto& value) {
  FIELD(name);
  FIELD(fsdp);
  FIELD(fsdp_fp32_grads);
  FIELD(expandable_segments);
  FIELD(has_zero_bubble);
  FIELD(has_dual_pipe);
  FIELD(other_args);
}

void Copy(auto& message, Is<Lora> auto& value) {
  FIELD(rank);
  FIELD(mixer);
  FIELD(feed_forward);
}

void Copy(auto& message, Is<Job> auto& value) {
  FIELD(seq_length);
  FIELD(global_batch_size);
  PART(precision);
  PART(optimizer);
  PART(kernels);
  PART(routing);
  PART(overlap);
  FIELD(attention_dropout);
  FIELD(hidden_dropout);
  FIELD(vocab_multiple);
  FIELD(padded_vocab_size);
  PART(lora);
  FIELD(packed_mean_length);
}

// "0.19", or a tag such as "core_v0.19.1".
absl::StatusOr<int> ReadVersion(absl::string_view text) {
  constexpr absl::string_view kField = "job.framework.version";
  const std::string remedy =
      absl::StrCat("; give 0.", kOldestMegatronVersion, " to 0.", kNewestMegatronVersion);
  absl::string_view rest = absl::StripPrefix(absl::StripPrefix(text, "core_"), "v");
  int version = 0;
  if (!absl::ConsumePrefix(&rest, "0.") ||
      !absl::SimpleAtoi(rest.substr(0, rest.find('.')), &version)) {
    return BadInput(kField, absl::StrCat(Quoted(text), " is no Megatron core version", remedy));
  }
  if (version < kOldestMegatronVersion || version > kNewestMegatronVersion) {
    return NotSupported(kField,
                        absl::StrCat("the rules of ", Quoted(text), " are not known", remedy));
  }
  return version;
}

}  // namespace

absl::Status Overlay(const v1::Framework& message, Framework& framework) {
  Copy(message, framework);
  if (message.has_version()) {
    ASSIGN_OR_RETURN(framework.version, ReadVersion(message.version()));
  }
  return absl::OkStatus();
}

absl::Status Overlay(const v1::Job& message, Job& job) {
  // Gradients that are not FP32 have the weights' dtype, whatever that becomes.
  if (job.precision.grad_dtype != Dtype::kFp32) {
    FromWire(message.precision().dtype(), job.precision.grad_dtype);
  }
  Copy(message, job);
  return Overlay(message.framework(), job.framework);
}

void Write(const Job& job, v1::Job& message) {
  Copy(message, job);
  Copy(*message.mutable_framework(), job.framework);
  message.mutable_framework()->set_version(absl::StrCat("0.", job.framework.version));
}

}  // namespace meshplan::server
