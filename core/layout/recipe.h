#pragma once

#include <optional>
#include <vector>

#include "core/base/status.h"
#include "core/cluster/cluster.h"
#include "core/job/job.h"

// What is assumed when nothing is said.
namespace meshplan {

// The modern recipe, as far as this model, cluster and framework can run it. The global batch is
// left at 0.
Job DefaultJob(Model model, const Cluster& cluster, FrameworkName framework,
               int version = kNewestMegatronVersion);

// ZeRO 1, or 3 where the framework has no such stage.
int DefaultZeroStage(FrameworkName framework);

// A usual batch for this sequence length that leaves `gpus` GPUs a choice of layouts.
int DefaultGlobalBatchSize(int seq_length, int gpus);

// Layers for each of `chunks` chunks: even if they divide, otherwise with the short chunks at the
// ends, which also hold the embedding and the loss.
std::vector<int> BalancedSplit(int layers, int chunks);

// Layers for each of the pp x vpp chunks when the first and the last pipeline rank hold `first` and
// `last` layers, where given, and the other ranks share the rest equally.
absl::StatusOr<std::vector<int>> UnevenSplit(int layers, int pp, int vpp, std::optional<int> first,
                                             std::optional<int> last);

}  // namespace meshplan
