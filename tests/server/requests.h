#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "server/handlers/handlers.h"

namespace meshplan::server {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// Later parts override earlier ones.
template <class Message>
Message Text(const std::string& text, const std::string& more = "") {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::MergeFromString(text + " " + more, &message))
      << text << more;
  return message;
}

inline v1::EstimateRequest SmallEstimate(const std::string& more = "") {
  return Text<v1::EstimateRequest>(
      "model { name: 'llama3-8b' } cluster { name: 'dgx-h100' } "
      "job { seq_length: 4096 global_batch_size: 64 } layout { gpus: 16 }",
      more);
}

inline v1::SearchRequest SmallSearch(const std::string& more) {
  return Text<v1::SearchRequest>(
      "model { name: 'llama3-8b' } job { seq_length: 4096 global_batch_size: 192 }", more);
}

// Takes minutes, unless something stops it.
inline v1::SearchRequest EndlessSearch(const std::string& more = "") {
  return Text<v1::SearchRequest>(
      "model { name: 'deepseek-v3' } job { seq_length: 4096 global_batch_size: 15360 } "
      "gpus { min: 256 max: 4096 } exhaustive: true",
      more);
}

// 8 layers on TP 2, PP 2.
inline std::string ScriptField(const std::string& more_flags = "") {
  return absl::StrCat(
      "script { file { text: '--num-layers 8 --hidden-size 1024 --num-attention-heads 16 "
      "--seq-length 2048 --max-position-embeddings 4096 --vocab-size 32000 --bf16 "
      "--micro-batch-size 2 --global-batch-size 64 --tensor-model-parallel-size 2 "
      "--pipeline-model-parallel-size 2 ",
      more_flags, "' } } ");
}

// The reply, or an empty one and a failure.
template <class Request>
auto Answer(const Request& request, const CallOptions& options = {}) {
  auto reply = Handle(request, options);
  EXPECT_TRUE(reply.ok()) << reply.status();
  return reply.value_or(typename decltype(reply)::value_type());
}

// The field that an INVALID_ARGUMENT names, or else the whole status.
inline std::string Blamed(const absl::Status& status) {
  return absl::IsInvalidArgument(status) ? FieldOf(status) : status.ToString();
}

template <class Value>
std::string Blamed(const absl::StatusOr<Value>& result) {
  return Blamed(result.status());
}

inline std::vector<std::string> Codes(const auto& reply) {
  std::vector<std::string> codes;
  for (const v1::Warning& warning : reply.warnings()) codes.push_back(warning.code());
  return codes;
}

inline std::string Assumed(const auto& reply, const std::string& field) {
  for (const v1::Assumption& assumption : reply.resolved().assumptions()) {
    if (assumption.field() == field) return assumption.value();
  }
  return "";
}

// Asks again for a plan of a reply, from nothing but that reply.
inline v1::EstimateRequest SentBack(const v1::Resolved& resolved, const v1::Plan& plan) {
  v1::EstimateRequest request;
  *request.mutable_model()->mutable_spec() = resolved.model();
  *request.mutable_cluster()->mutable_spec() = resolved.clusters(plan.cluster_index());
  *request.mutable_job() = resolved.job();
  request.mutable_job()->set_global_batch_size(plan.global_batch_size());
  *request.mutable_layout() = plan.layout();
  request.set_hbm_bytes(plan.memory().budget_bytes());
  return request;
}

// All of a plan but its place in a search.
inline std::string Figures(v1::Plan plan) {
  plan.clear_pareto_rank();
  plan.clear_cluster_index();
  return plan.DebugString();
}

}  // namespace meshplan::server
