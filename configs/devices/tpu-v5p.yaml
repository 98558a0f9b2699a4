# One chip. Data sheet: google/ml-workload-debugging-wiki, cloud-tpu.md; jax-ml/scaling-book, tpus.md.
name: TPU v5p
memory: 95.74 GiB  # the capacity in XLA's out-of-memory messages
memory_bandwidth: 2760 GB/s
host_bandwidth: 15 GB/s
flops: {bf16: 459 TFLOP/s, fp8: 459 TFLOP/s, int8: 918 TFLOP/s}
matrix_unit: 128
attention_block: 512  # MaxText's default for splash attention (configs/base.yml, sa_block_q)
transposed_operands: true

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
kernel_overhead: 3.42 us
matmul_efficiency: 0.913
matmul_startup: 213
sustained_rate: 0.966
speed_spread: 0.00932
fp8_speed: 0.923
memory_efficiency: 0.751
stream_efficiency: 0.85
attention_efficiency: 0.79
attention_softmax: 82.3
attention_backward_speed: 0.798
measured_rates: 459/459 TFLOP/s and 2760 GB/s
