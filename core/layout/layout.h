#pragma once

#include <compare>
#include <cstdint>
#include <vector>

// What the search varies. proto/meshplan/v1/layout.proto documents the fields of the same names.
namespace meshplan {

enum class RecomputeMethod { kNone, kSelective, kUniform, kBlock };
enum class Schedule { kOneFOneB, kZeroBubble, kDualPipe };

// Bits of Recompute::modules, in the order of the API's enum.
enum RecomputeModule : uint16_t {
  kRecomputeCoreAttn = 1 << 0,
  kRecomputeLayerNorm = 1 << 1,
  kRecomputeMlp = 1 << 2,
  kRecomputeMoe = 1 << 3,
  kRecomputeMoeAct = 1 << 4,
  kRecomputeSharedExperts = 1 << 5,
  kRecomputeMlaUpProj = 1 << 6,
  kRecomputeGdnNormOut = 1 << 7,
};

// Bits of Offload::modules, in the order of the API's enum.
enum OffloadModule : uint16_t {
  kOffloadAttnNorm = 1 << 0,
  kOffloadQkvLinear = 1 << 1,
  kOffloadCoreAttn = 1 << 2,
  kOffloadAttnProj = 1 << 3,
  kOffloadMlpNorm = 1 << 4,
  kOffloadExpertFc1 = 1 << 5,
  kOffloadMoeAct = 1 << 6,
};

struct Recompute {
  RecomputeMethod method = RecomputeMethod::kNone;
  uint16_t modules = 0;  // kSelective only
  int layers = 0;        // kUniform and kBlock only
  bool distribute_inputs = false;

  bool whole_layers() const { return method >= RecomputeMethod::kUniform; }

  auto operator<=>(const Recompute&) const = default;
};

struct Offload {
  double optimizer_fraction = 0;
  int activation_layers = 0;
  uint16_t modules = 0;

  auto operator<=>(const Offload&) const = default;
};

// How one layer is spread over GPUs: all that its cost depends on, besides recompute and offload.
struct Sharding {
  int tp = 1;
  int cp = 1;
  int ep = 1;
  int etp = 1;
  int micro_batch_size = 1;
  bool sequence_parallel = false;
  int cp_all_to_all = 1;

  auto operator<=>(const Sharding&) const = default;
};

struct Layout : Sharding {
  int gpus = 1;
  int pp = 1;
  int vpp = 1;
  int zero_stage = 1;
  int shard_replicas = 1;
  bool pp_before_dp = false;
  Schedule schedule = Schedule::kOneFOneB;
  int microbatch_group_size = 0;  // 0: pp
  Recompute recompute;
  Offload offload;
  std::vector<int> chunk_layers;  // pp x vpp entries
  int mtp_chunk = -1;             // -1: the last

  int dp() const { return gpus / (tp * cp * pp); }
  int expert_dp() const { return gpus / (etp * ep * pp); }
  int chunks() const { return pp * vpp; }
  int group_size() const { return microbatch_group_size > 0 ? microbatch_group_size : pp; }
  int chunk_with_mtp() const { return mtp_chunk >= 0 ? mtp_chunk : chunks() - 1; }
  int microbatches(int global_batch_size) const {
    return global_batch_size / (micro_batch_size * dp());
  }
  int rank_of_chunk(int chunk) const {
    const bool returning = schedule == Schedule::kDualPipe && chunk / pp % 2 == 1;
    return returning ? pp - 1 - chunk % pp : chunk % pp;
  }

  auto operator<=>(const Layout&) const = default;
};

}  // namespace meshplan
