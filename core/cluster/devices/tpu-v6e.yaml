# Dense rates from jax-ml/scaling-book@0819a7d8c55d.
name: tpu-v6e
architecture: tpu
memory: 32000 MiB  # XLA's limit
hbm_bandwidth: 1600 GB/s
flops_16bit: 918 TFLOP/s
flops_8bit: 918 TFLOP/s
sm_count: 1  # one TensorCore, so a GEMM has no waves
host_bandwidth: 32 GB/s  # assumed
