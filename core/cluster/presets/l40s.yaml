# PCIe: stas00/ml-engineering@744d01e18b79.
# The node and its NICs vary by vendor and are assumed.
version: 1
name: l40s
description: 8 L40S a node, PCIe 4.0, 2 x 200 Gb/s RDMA
device: l40s
gpus_per_node: 8
tiers:
  - {name: pcie, gpus: 8, transport: pcie, gpu_bandwidth: 32 GB/s}
  - {name: rdma, transport: rdma, node_bandwidth: 400 Gb/s}
validated: false
