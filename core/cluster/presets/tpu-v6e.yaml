# Four ICI links a chip: jax-ml/scaling-book@0819a7d8c55d.
version: 1
name: tpu-v6e
description: One TPU v6e pod, a 16 x 16 torus with 90 GB/s links
device: tpu-v6e
gpus_per_node: 4
tiers:
  - {name: ici, transport: scale-up, gpu_bandwidth: 360 GB/s, topology: torus, torus_axes: [16, 16]}
max_gpus: 256
validated: false
