# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); jax-ml/scaling-book, tpus.md.
name: TPU v5p
memory: 95 GiB
memory_bandwidth: 2760 GB/s
flops: {bf16: 459 TFLOP/s}
# Assumed: the h100's figures.
matmul_efficiency: 0.748
attention_efficiency: 0.535
memory_efficiency: 0.771
kernel_overhead: 3.57 us
