# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); jax-ml/scaling-book, tpus.md.
name: TPU v5p
memory: 95 GiB
memory_bandwidth: 2760 GB/s
host_bandwidth: 15 GB/s  # PCIe, from the same book
flops: {bf16: 459 TFLOP/s}
# No timings: its efficiencies are the defaults.
