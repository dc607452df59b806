# Written by tests/accuracy/refit: 46 constants, fitted to the 249 runs of docs/accuracy.md.
ampere:
  attention_efficiency: 0.6355  # prior 0.67, 20 runs
  gemm_efficiency: 0.8729  # prior 0.87, 101 runs
  hbm_efficiency: 0.7317  # prior 0.79, 101 runs
  launch_seconds: 4.091e-05  # prior 3e-05, 101 runs
  scale_up_efficiency: 0.7581  # prior 0.72, 94 runs
  scale_up_latency_seconds: 6.689e-06  # prior 7e-06, 89 runs
blackwell:
  attention_efficiency: 0.6563  # prior 0.72, 53 runs
  gemm_efficiency: 0.5631  # prior 0.72, 53 runs
  hbm_efficiency: 0.7923  # prior 0.85, 53 runs
  launch_seconds: 4.135e-05  # prior 3e-05, 49 runs
  quantized_gemm_efficiency: 0.5911  # prior 0.7, 20 runs
  scale_up_efficiency: 0.7582  # prior 0.77, 53 runs
  scale_up_latency_seconds: 1.145e-05  # prior 1e-05, 53 runs
hopper:
  attention_efficiency: 0.6362  # prior 0.7, 92 runs
  gemm_efficiency: 0.7656  # prior 0.78, 95 runs
  hbm_efficiency: 0.8884  # prior 0.85, 95 runs
  launch_seconds: 3.777e-05  # prior 3e-05, 95 runs
  quantized_gemm_efficiency: 0.7127  # prior 0.7, 30 runs
  scale_up_efficiency: 0.7507  # prior 0.76, 92 runs
  scale_up_latency_seconds: 3.389e-06  # prior 3.4e-06, 92 runs
part/a100-40gb:
  part_speed: 0.9735  # prior 1, 9 runs
part/b200:
  part_speed: 0.9062  # prior 1.06, 27 runs
part/gb300:
  part_speed: 1.073  # prior 1, 6 runs
shared:
  all_to_all_efficiency: 0.9231  # prior 0.85, 2 runs
  attention_dropout_factor: 1.554  # prior 1.3, 3 runs
  block_scaling_factor: 1.028  # prior 1.1, 14 runs
  deepspeed_stream_factor: 0.9179  # prior 1.2, 52 runs
  deterministic_attention_factor: 1.505  # prior 1.3, 3 runs
  dispatch_efficiency: 0.9679  # prior 0.9, 28 runs
  ep_overlap_price: 0.4771  # prior 0.4, 7 runs
  fsdp_flash_factor: 1.687  # prior 1.2, 28 runs
  fsdp_stream_factor: 1.278  # prior 1.2, 28 runs
  gemm_ramp_depth: 301.2  # prior 200, 249 runs
  offload_price: 0.1019  # prior 0.1, 3 runs
  overlap_price: 0.2195  # prior 0.2, 153 runs
  pipeline_pass_seconds: 0.0005603  # prior 0.0002, 135 runs
  rdma_efficiency: 1  # prior 0.93, 151 runs
  rdma_latency_seconds: 8.35e-06  # prior 1e-05, 151 runs
  routing_spread: 0.4132  # prior 0.2, 10 runs
  send_efficiency: 1.034  # prior 0.8, 101 runs
  speed_spread: 0.006997  # prior 0.01, 249 runs
  step_overhead_seconds: 0.01092  # prior 0.01, 249 runs
  tcp_latency_seconds: 9.404e-05  # prior 0.0001, 3 runs
  tcp_node_bytes_per_second: 4.237e+09  # prior 4e+09, 3 runs
  tp_overlap_price: 0.2798  # prior 0.3, 99 runs
  user_buffer_price: 0.3675  # prior 0.3, 55 runs
