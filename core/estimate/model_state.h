#pragma once

#include "core/estimate/block_cost.h"

namespace meshplan {

// What some parameters cost one GPU, whatever the batch. All of it adds up over layers.
struct StateCost {
  double weight_bytes = 0;
  double gradient_bytes = 0;
  double optimizer_bytes = 0;
  double update_bytes = 0;  // allocated from the update until the next step's first pass
  double host_bytes = 0;
  double reduce_seconds = 0;  // one reduction of the gradients
  double gather_seconds = 0;  // one gather of the weights
  double update_seconds = 0;
  double offload_seconds = 0;  // the update's part on the host

  double bytes() const { return weight_bytes + gradient_bytes + optimizer_bytes; }
};

// Weights, gradients and optimizer state under a mesh's ZeRO stage and the framework's habits.
class ModelState {
 public:
  ModelState(const Job& job, const Cluster& cluster, const Layout& layout);

  StateCost Of(const ParameterGroups& parameters) const;

  // ZeRO 2 and 3 reduce, and 3 gathers, in every micro-batch. Under a pipeline, FSDP instead keeps
  // a stage's weights and gradients whole for the step.
  bool reshards() const { return reshards_; }

  // What parameters take while they are in use, beyond their shards.
  double GatheredWeightBytes(const ParameterGroups& parameters) const;
  double UnreducedGradientBytes(const ParameterGroups& parameters) const;

 private:
  // Bytes for each parameter, before sharding.
  struct Widths {
    double weight = 0;         // as the layers compute with it
    double matrix_weight = 0;  // the same for a quantizable matrix
    double cached_matrix = 0;  // quantized copies on top of that
    double stored_weight = 0;  // what a shard holds under ZeRO 3; 0: the same as it computes with
    double gradient = 0;
    double staged_gradient = 0;  // autograd's own, if they stay allocated beside the buffer
    double main_gradient = 0;    // an FP32 copy of the shard's gradients, if they are narrower
    double master = 0;
    double first_moment = 0;
    double second_moment = 0;
  };

  // The ranks that hold the same parameters.
  struct Replicas {
    double shards = 1;
    Route reduce;  // for bytes of gradients
    Route gather;  // for bytes of weights
  };

  static Widths WidthsOf(const Job& job, const Layout& layout, Architecture architecture);
  Replicas ReplicasOf(const Network& network, RankGroup group, int copies) const;
  void Add(const ParameterGroup& group, const Replicas& replicas, StateCost& cost) const;

  const Job& job_;
  const Cluster& cluster_;
  KernelTimer kernels_;
  int zero_stage_;
  bool reshards_;
  double offloaded_;
  Widths widths_;
  std::array<Replicas, 2> replicas_;
};

}  // namespace meshplan
