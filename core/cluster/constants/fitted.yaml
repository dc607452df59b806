# Written by tests/accuracy/refit: 46 constants, fitted to the 249 runs of docs/accuracy.md.
ampere:
  attention_efficiency: 0.6361  # prior 0.67, 20 runs
  gemm_efficiency: 0.872  # prior 0.87, 101 runs
  hbm_efficiency: 0.7301  # prior 0.79, 101 runs
  launch_seconds: 4.098e-05  # prior 3e-05, 101 runs
  scale_up_efficiency: 0.7581  # prior 0.72, 94 runs
  scale_up_latency_seconds: 6.693e-06  # prior 7e-06, 89 runs
blackwell:
  attention_efficiency: 0.6565  # prior 0.72, 53 runs
  gemm_efficiency: 0.563  # prior 0.72, 53 runs
  hbm_efficiency: 0.7947  # prior 0.85, 53 runs
  launch_seconds: 4.218e-05  # prior 3e-05, 49 runs
  quantized_gemm_efficiency: 0.5917  # prior 0.7, 20 runs
  scale_up_efficiency: 0.7598  # prior 0.77, 53 runs
  scale_up_latency_seconds: 1.128e-05  # prior 1e-05, 53 runs
hopper:
  attention_efficiency: 0.6361  # prior 0.7, 92 runs
  gemm_efficiency: 0.7658  # prior 0.78, 95 runs
  hbm_efficiency: 0.8921  # prior 0.85, 95 runs
  launch_seconds: 3.81e-05  # prior 3e-05, 95 runs
  quantized_gemm_efficiency: 0.7119  # prior 0.7, 30 runs
  scale_up_efficiency: 0.7516  # prior 0.76, 92 runs
  scale_up_latency_seconds: 3.386e-06  # prior 3.4e-06, 92 runs
part/a100-40gb:
  part_speed: 0.9739  # prior 1, 9 runs
part/b200:
  part_speed: 0.9074  # prior 1.06, 27 runs
part/gb300:
  part_speed: 1.073  # prior 1, 6 runs
shared:
  all_to_all_efficiency: 0.9241  # prior 0.85, 2 runs
  attention_dropout_factor: 1.556  # prior 1.3, 3 runs
  block_scaling_factor: 1.029  # prior 1.1, 14 runs
  deepspeed_stream_factor: 0.9195  # prior 1.2, 52 runs
  deterministic_attention_factor: 1.506  # prior 1.3, 3 runs
  dispatch_efficiency: 0.969  # prior 0.9, 28 runs
  ep_overlap_price: 0.4762  # prior 0.4, 7 runs
  fsdp_flash_factor: 1.688  # prior 1.2, 28 runs
  fsdp_stream_factor: 1.277  # prior 1.2, 28 runs
  gemm_ramp_depth: 294.7  # prior 200, 249 runs
  offload_price: 0.1021  # prior 0.1, 3 runs
  overlap_price: 0.2205  # prior 0.2, 153 runs
  pipeline_pass_seconds: 0.0005558  # prior 0.0002, 135 runs
  rdma_efficiency: 1  # prior 0.93, 151 runs
  rdma_latency_seconds: 8.346e-06  # prior 1e-05, 151 runs
  routing_spread: 0.4072  # prior 0.2, 10 runs
  send_efficiency: 1.035  # prior 0.8, 101 runs
  speed_spread: 0.006972  # prior 0.01, 249 runs
  step_overhead_seconds: 0.01076  # prior 0.01, 249 runs
  tcp_latency_seconds: 9.402e-05  # prior 0.0001, 3 runs
  tcp_node_bytes_per_second: 4.238e+09  # prior 4e+09, 3 runs
  tp_overlap_price: 0.2787  # prior 0.3, 99 runs
  user_buffer_price: 0.3701  # prior 0.3, 55 runs
