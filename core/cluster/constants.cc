#include "core/cluster/constants.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/cluster/cluster.h"

namespace meshplan {
namespace {

using enum ConstantOwner;

#define CONSTANT(name) #name, &Constants::name
constexpr ConstantInfo kConstants[] = {
    {CONSTANT(gemm_efficiency), kDevice, 0.05, 1, 0.15,
     "Share of the peak that large GEMMs sustain"},
    {CONSTANT(attention_efficiency), kDevice, 0.05, 1, 0.15, "The same for fused attention"},
    {CONSTANT(hbm_efficiency), kDevice, 0.05, 1, 0.15, "Share of HBM bandwidth that kernels reach"},
    {CONSTANT(launch_seconds), kDevice, 1e-7, 1e-3, 0.5, "CPU time to issue one kernel"},
    {CONSTANT(speed_spread), kSoftware, 1e-4, 0.2, 0.5, "Standard deviation of like GPUs' speed"},
    {CONSTANT(scale_up_efficiency), kDevice, 0.02, 1, 0.2,
     "Share of NVLink that collectives reach"},
    {CONSTANT(scale_up_latency_seconds), kLink, 1e-7, 1e-3, 0.5, "One hop on NVLink"},
    {CONSTANT(rdma_efficiency), kLink, 0.02, 1, 0.2, "Share of the NICs that collectives reach"},
    {CONSTANT(rdma_latency_seconds), kLink, 1e-7, 1e-2, 0.5, "One hop over RDMA"},
    {CONSTANT(tcp_node_bytes_per_second), kLink, 1e7, 1e12, 0.5, "What a node's sockets carry"},
    {CONSTANT(tcp_latency_seconds), kLink, 1e-6, 1e-1, 0.5, "One hop over TCP"},
    {CONSTANT(context_bytes), kDevice, 1e6, 1e11, 0, "CUDA context and loaded kernels"},
};
#undef CONSTANT

}  // namespace

std::span<const ConstantInfo> KnownConstants() { return kConstants; }

absl::Status SetConstant(absl::string_view name, double value, Constants& constants) {
  std::vector<std::string> names;
  for (const ConstantInfo& info : kConstants) {
    if (info.name != name) continue;
    if (!(value >= info.min && value <= info.max)) {
      return BadInput(absl::StrCat("constants.", name),
                      absl::StrCat(value, " is out of range; give ", info.min, " to ", info.max));
    }
    constants.*info.member = value;
    return absl::OkStatus();
  }
  for (const ConstantInfo& info : kConstants) names.emplace_back(info.name);
  return BadInput("constants", absl::StrCat(Quoted(name), " is unknown", DidYouMean(name, names)));
}

Constants CatalogConstants(Architecture /*architecture*/) { return {}; }

}  // namespace meshplan
