# 64 GB/s to each of 7 peers: stas00/ml-engineering@744d01e18b79.
# The NICs vary by vendor and are assumed.
version: 1
name: mi300x
description: 8 MI300X a node, Infinity Fabric mesh, 8 x 400 Gb/s RDMA
device: mi300x
gpus_per_node: 8
tiers:
  - {name: infinity-fabric, gpus: 8, transport: scale-up, gpu_bandwidth: 448 GB/s, topology: full-mesh}
  - {name: rdma, transport: rdma, node_bandwidth: 3200 Gb/s}
validated: false
