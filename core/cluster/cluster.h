#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/cluster/constants.h"

// Where a job runs. proto/meshplan/v1/cluster.proto documents the fields of the same names.
namespace meshplan {

enum class Architecture { kVolta, kAmpere, kAda, kHopper, kBlackwell, kCdna3, kTpu };
enum class Transport { kScaleUp, kPcie, kRdma, kTcp };
enum class Topology { kSwitched, kFullMesh, kTorus };
enum class CollectiveLibrary { kNccl, kMscclpp };

// Whether a link of this kind runs through a NIC.
constexpr bool IsNetwork(Transport transport) { return transport >= Transport::kRdma; }

struct Device {
  std::string name;
  Architecture architecture = Architecture::kHopper;
  int64_t memory_bytes = 0;
  double hbm_bytes_per_second = 0;
  double flops_16bit = 0;
  double flops_8bit = 0;  // 0: no FP8
  double flops_4bit = 0;  // 0: no FP4
  int sm_count = 0;
  double host_link_bytes_per_second = 0;

  bool operator==(const Device&) const = default;
};

struct Tier {
  std::string name;
  int gpus = 0;  // in one domain; 0: all
  Transport transport = Transport::kRdma;
  double gpu_bytes_per_second = 0;
  Topology topology = Topology::kSwitched;
  std::vector<int> torus_axes;

  bool operator==(const Tier&) const = default;
};

struct Site {
  std::string partition;
  std::string constraint;
  bool implicit_gpus = false;
  int max_job_nodes = 0;
  std::vector<std::string> modules;
  std::map<std::string, std::string> env;

  bool operator==(const Site&) const = default;
};

struct Cluster {
  std::string name;
  std::string description;
  Device device;
  int gpus_per_node = 0;
  std::vector<Tier> tiers;        // from the fastest link outward; never empty
  int max_gpus = 0;               // 0: no limit
  int64_t host_memory_bytes = 0;  // a node; 0: not known
  CollectiveLibrary collectives = CollectiveLibrary::kNccl;
  double price_per_gpu_hour = 0;
  double failures_per_1000_node_days = 3.8;  // derived from arXiv 2407.21783
  Site site;
  Constants constants;
  bool validated = false;

  bool operator==(const Cluster&) const = default;
};

// Refuses figures that are missing, not finite, out of range or inconsistent. Everything
// downstream relies on it.
absl::Status Validate(const Cluster& cluster);

// Adjust the network between nodes.
absl::Status SetNodeNetworkGbps(double gigabits_per_second, Cluster& cluster);
absl::Status SetNetworkTransport(Transport transport, Cluster& cluster);

// The catalog's constants for this device, or if it has none of that name, for its architecture.
Constants CatalogConstants(const Device& device);

}  // namespace meshplan
