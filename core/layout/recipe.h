#pragma once

#include <vector>

#include "core/cluster/cluster.h"
#include "core/job/job.h"

// What is assumed when nothing is said.
namespace meshplan {

// The modern recipe, as far as this model, cluster and framework can run it. The global batch is
// left at 0.
Job DefaultJob(Model model, const Cluster& cluster, FrameworkName framework);

// A usual batch for this sequence length that leaves `gpus` GPUs a choice of layouts.
int DefaultGlobalBatchSize(int seq_length, int gpus);

// Layers for each of `chunks` chunks: even if they divide, otherwise with the short chunks at the
// ends, which also hold the embedding and the loss.
std::vector<int> BalancedSplit(int layers, int chunks);

}  // namespace meshplan
