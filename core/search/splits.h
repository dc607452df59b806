#pragma once

#include <vector>

namespace meshplan {

// Decoder layers of each chunk.
using Split = std::vector<int>;

// What the parts of a model cost, in any one unit.
struct PartCosts {
  double embedding = 0;
  std::vector<double> layers;
  double head = 0;  // MTP layers, logits and loss
  // Layers that must share a chunk with the one before them, ascending.
  std::vector<int> bound_layers;
};

// The chunk size when the embedding and the head count as a layer each.
int ChunkSize(int layers, int chunks);

// For each chunk size, the smallest VPP that gives it; and each VPP that splits evenly. Ascending.
std::vector<int> UsefulVpps(int layers, int pp);

// The split whose costliest chunk is cheapest, of those that part no bound layers.
Split CostBalancedSplit(const PartCosts& costs, int chunks);

// The splits worth trying, without repeats. For chunk size c, the first chunk holds c or c - 1
// layers, the last c to c - 3, and the rest are even with the extras late; the cost-balanced split
// comes last.
std::vector<Split> CandidateSplits(const PartCosts& costs, int chunks);

}  // namespace meshplan
