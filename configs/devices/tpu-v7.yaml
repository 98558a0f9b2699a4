# One chip, which JAX sees as two devices. Data sheet: docs.cloud.google.com/tpu/docs/tpu7x.
name: TPU v7
like: tpu-v6e
memory: 189.5 GiB  # twice the capacity in XLA's out-of-memory messages
memory_bandwidth: 7380 GB/s
host_bandwidth: 64 GB/s  # assumed: PCIe 5 x16
flops: {bf16: 2307 TFLOP/s, fp8: 4614 TFLOP/s}
matrix_unit: 256
attention_block: 512  # MaxText's default for splash attention (configs/base.yml, sa_block_q)
transposed_operands: true

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
kernel_overhead: 3.78 us
matmul_efficiency: 0.923
matmul_startup: 156
sustained_rate: 0.854
speed_spread: 0.00974
fp8_speed: 0.941
memory_efficiency: 0.753
stream_efficiency: 1  # on its bound
attention_efficiency: 0.744
attention_softmax: 81.4
attention_backward_speed: 0.831
measured_rates: 2307/4614 TFLOP/s and 7380 GB/s
