# One chip. Data sheet: google/ml-workload-debugging-wiki, cloud-tpu.md; jax-ml/scaling-book, tpus.md.
name: TPU v4
like: tpu-v5p
memory: 30.75 GiB  # the capacity in XLA's out-of-memory messages
memory_bandwidth: 1200 GB/s
host_bandwidth: 15 GB/s
flops: {bf16: 275 TFLOP/s, int8: 275 TFLOP/s}
matrix_unit: 128
attention_block: 512  # MaxText's default for splash attention (configs/base.yml, sa_block_q)
transposed_operands: true

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_efficiency: 0.902
matmul_startup: 214
sustained_rate: 0.946
speed_spread: 0.00937
stream_efficiency: 0.849
measured_rates: 275 TFLOP/s and 1200 GB/s
