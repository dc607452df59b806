# Written by tests/accuracy/refit: 45 constants, fitted to the 249 runs of docs/accuracy.md.
ampere:
  attention_efficiency: 0.6278  # prior 0.67, 20 runs
  gemm_efficiency: 0.8799  # prior 0.87, 101 runs
  hbm_efficiency: 0.7386  # prior 0.79, 101 runs
  launch_seconds: 3.92e-05  # prior 3e-05, 101 runs
  scale_up_efficiency: 0.7628  # prior 0.72, 94 runs
  scale_up_latency_seconds: 6.675e-06  # prior 7e-06, 89 runs
blackwell:
  attention_efficiency: 0.6559  # prior 0.72, 53 runs
  gemm_efficiency: 0.5652  # prior 0.72, 53 runs
  hbm_efficiency: 0.7934  # prior 0.85, 53 runs
  launch_seconds: 4.157e-05  # prior 3e-05, 49 runs
  quantized_gemm_efficiency: 0.5916  # prior 0.7, 20 runs
  scale_up_efficiency: 0.7597  # prior 0.77, 53 runs
  scale_up_latency_seconds: 1.132e-05  # prior 1e-05, 53 runs
hopper:
  attention_efficiency: 0.6384  # prior 0.7, 92 runs
  gemm_efficiency: 0.7617  # prior 0.78, 95 runs
  hbm_efficiency: 0.8921  # prior 0.85, 95 runs
  launch_seconds: 3.768e-05  # prior 3e-05, 95 runs
  quantized_gemm_efficiency: 0.7173  # prior 0.7, 30 runs
  scale_up_efficiency: 0.756  # prior 0.76, 92 runs
  scale_up_latency_seconds: 3.377e-06  # prior 3.4e-06, 92 runs
part/a100-40gb:
  part_speed: 0.9717  # prior 1, 9 runs
part/b200:
  part_speed: 0.9073  # prior 1.06, 27 runs
part/gb300:
  part_speed: 1.07  # prior 1, 6 runs
part/gh200:
  part_speed: 1.211  # prior 1.04, 3 runs
shared:
  all_to_all_efficiency: 0.9231  # prior 0.85, 2 runs
  attention_dropout_factor: 1.549  # prior 1.3, 3 runs
  deepspeed_stream_factor: 0.9431  # prior 1.2, 52 runs
  deterministic_attention_factor: 1.501  # prior 1.3, 3 runs
  dispatch_efficiency: 0.9766  # prior 0.9, 28 runs
  ep_overlap_price: 0.4753  # prior 0.4, 7 runs
  fsdp_flash_factor: 1.654  # prior 1, 28 runs
  fsdp_stream_factor: 1.276  # prior 1.2, 28 runs
  gemm_ramp_depth: 334.9  # prior 200, 249 runs
  offload_price: 0.1016  # prior 0.1, 3 runs
  overlap_price: 0.2739  # prior 0.3, 168 runs
  pipeline_pass_seconds: 0.000525  # prior 0.0002, 135 runs
  rdma_efficiency: 1  # prior 0.93, 151 runs
  rdma_latency_seconds: 8.673e-06  # prior 1e-05, 151 runs
  routing_spread: 0.3915  # prior 0.2, 10 runs
  send_efficiency: 1.053  # prior 0.8, 101 runs
  speed_spread: 0.007272  # prior 0.01, 249 runs
  step_overhead_seconds: 0.01076  # prior 0.01, 249 runs
  tcp_latency_seconds: 9.449e-05  # prior 0.0001, 3 runs
  tcp_node_bytes_per_second: 4.249e+09  # prior 4e+09, 3 runs
  user_buffer_price: 0.3431  # prior 0.3, 55 runs
