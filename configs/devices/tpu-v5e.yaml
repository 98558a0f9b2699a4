# One chip. Data sheet: google/ml-workload-debugging-wiki, cloud-tpu.md; jax-ml/scaling-book, tpus.md.
name: TPU v5e
like: tpu-v5p
memory: 15.75 GiB  # the capacity in XLA's out-of-memory messages
memory_bandwidth: 810 GB/s
host_bandwidth: 15 GB/s
flops: {bf16: 197 TFLOP/s, int8: 393 TFLOP/s}
matrix_unit: 128
attention_block: 512  # MaxText's default for splash attention (configs/base.yml, sa_block_q)
transposed_operands: true

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
kernel_overhead: 3.54 us
matmul_efficiency: 0.932
matmul_startup: 234
sustained_rate: 1  # on its bound
speed_spread: 0.00938
fp8_speed: 0.929
memory_efficiency: 0.752
stream_efficiency: 0.898
attention_efficiency: 0.835
attention_softmax: 82.4
attention_backward_speed: 0.807
measured_rates: 197 TFLOP/s and 810 GB/s
