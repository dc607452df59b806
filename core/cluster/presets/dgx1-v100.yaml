# The usual DGX-1 configuration; unverified. Its cube mesh is taken as switched.
version: 1
name: dgx1-v100
description: 8 V100 32 GB a node, NVLink 2, 4 x 100 Gb/s InfiniBand
device: v100-32gb
gpus_per_node: 8
tiers:
  - {name: nvlink, gpus: 8, transport: scale-up, gpu_bandwidth: 150 GB/s}
  - {name: infiniband, transport: rdma, node_bandwidth: 400 Gb/s}
host_memory: 512 GiB
validated: false
