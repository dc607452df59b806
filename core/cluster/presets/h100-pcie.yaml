# Bridge and PCIe: stas00/ml-engineering@744d01e18b79.
# The node and its NICs vary by vendor and are assumed.
version: 1
name: h100-pcie
description: 8 H100 PCIe a node, bridged in pairs, 2 x 400 Gb/s RDMA
device: h100-pcie
gpus_per_node: 8
tiers:
  - {name: nvlink-bridge, gpus: 2, transport: scale-up, gpu_bandwidth: 300 GB/s}
  - {name: pcie, gpus: 8, transport: pcie, gpu_bandwidth: 63 GB/s}
  - {name: rdma, transport: rdma, node_bandwidth: 800 Gb/s}
validated: false
