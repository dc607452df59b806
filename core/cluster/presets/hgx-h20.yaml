# NVLink: NVIDIA's data sheet, as third parties quote it. The NICs vary by vendor and are assumed.
version: 1
name: hgx-h20
description: 8 H20 a node, NVLink 4, 4 x 400 Gb/s RDMA
device: h20
gpus_per_node: 8
tiers:
  - {name: nvlink, gpus: 8, transport: scale-up, gpu_bandwidth: 450 GB/s}
  - {name: rdma, transport: rdma, node_bandwidth: 1600 Gb/s}
validated: false
