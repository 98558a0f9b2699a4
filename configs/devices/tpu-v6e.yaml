# One chip. Data sheet: google/ml-workload-debugging-wiki, cloud-tpu.md; jax-ml/scaling-book, tpus.md.
name: TPU v6e
like: tpu-v5e
memory: 31.25 GiB  # the capacity in XLA's out-of-memory messages
memory_bandwidth: 1638 GB/s
host_bandwidth: 32 GB/s
flops: {bf16: 918 TFLOP/s, fp8: 918 TFLOP/s, int8: 1836 TFLOP/s}
matrix_unit: 256
attention_block: 512  # MaxText's default for splash attention (configs/base.yml, sa_block_q)
transposed_operands: true

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
kernel_overhead: 3.66 us
matmul_efficiency: 0.842
matmul_startup: 250
sustained_rate: 0.839
speed_spread: 0.0107
fp8_speed: 0.935
memory_efficiency: 0.752
stream_efficiency: 0.942
attention_efficiency: 0.878
attention_softmax: 82.5
attention_backward_speed: 0.816
measured_rates: 918/918 TFLOP/s and 1638 GB/s
