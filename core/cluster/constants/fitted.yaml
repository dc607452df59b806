# Written by tests/accuracy/refit: 39 constants, fitted to the 249 runs of docs/accuracy.md.
ampere:
  attention_efficiency: 0.5716  # prior 0.67, 20 runs
  gemm_efficiency: 0.8609  # prior 0.87, 101 runs
  hbm_efficiency: 0.7306  # prior 0.79, 101 runs
  launch_seconds: 2.158e-05  # prior 2e-05, 101 runs
  scale_up_efficiency: 0.7649  # prior 0.72, 89 runs
  scale_up_latency_seconds: 6.658e-06  # prior 7e-06, 89 runs
blackwell:
  attention_efficiency: 0.6454  # prior 0.72, 53 runs
  gemm_efficiency: 0.543  # prior 0.72, 53 runs
  hbm_efficiency: 0.7755  # prior 0.85, 53 runs
  launch_seconds: 4.3e-05  # prior 2e-05, 49 runs
  quantized_gemm_efficiency: 0.584  # prior 0.7, 20 runs
  scale_up_efficiency: 0.7619  # prior 0.77, 53 runs
  scale_up_latency_seconds: 1.157e-05  # prior 1e-05, 53 runs
hopper:
  attention_efficiency: 0.6081  # prior 0.7, 92 runs
  gemm_efficiency: 0.7606  # prior 0.78, 95 runs
  hbm_efficiency: 0.8726  # prior 0.85, 95 runs
  launch_seconds: 3.671e-05  # prior 2e-05, 95 runs
  quantized_gemm_efficiency: 0.7125  # prior 0.7, 30 runs
  scale_up_efficiency: 0.7503  # prior 0.76, 92 runs
  scale_up_latency_seconds: 3.394e-06  # prior 3.4e-06, 92 runs
shared:
  all_to_all_efficiency: 0.9271  # prior 0.85, 2 runs
  attention_dropout_factor: 1.715  # prior 1.3, 3 runs
  deepspeed_stream_factor: 0.96  # prior 1.2, 52 runs
  dispatch_efficiency: 0.9814  # prior 0.9, 28 runs
  ep_overlap_price: 0.4591  # prior 0.4, 7 runs
  fsdp_stream_factor: 1.99  # prior 1.2, 28 runs
  gemm_ramp_depth: 276.4  # prior 200, 249 runs
  offload_price: 0.1009  # prior 0.1, 3 runs
  overlap_price: 0.2675  # prior 0.3, 168 runs
  pipeline_pass_seconds: 0.0004606  # prior 0.0002, 135 runs
  rdma_efficiency: 1  # prior 0.8, 151 runs
  rdma_latency_seconds: 9.062e-06  # prior 1e-05, 151 runs
  routing_spread: 0.2544  # prior 0.2, 10 runs
  send_efficiency: 1.037  # prior 0.8, 101 runs
  speed_spread: 0.00834  # prior 0.015, 249 runs
  step_overhead_seconds: 0.01526  # prior 0.01, 249 runs
  tcp_latency_seconds: 9.066e-05  # prior 0.0001, 3 runs
  tcp_node_bytes_per_second: 4.219e+09  # prior 4e+09, 3 runs
  user_buffer_price: 0.3026  # prior 0.3, 55 runs
