# One GPU of a Vera Rubin NVL72, as announced: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0).
# No power is published.
name: Rubin
like: gb300
memory: 276.5 GiB  # assumed: the GB300's, which also has a nominal 288 GB
memory_bandwidth: 22000 GB/s
host_bandwidth: 450 GB/s  # NVLink-C2C, nominal: a Vera's 900 GB/s each way serves two GPUs
flops: {fp32: 130 TFLOP/s, fp16: 4000 TFLOP/s, bf16: 4000 TFLOP/s, fp8: 17500 TFLOP/s, fp4: 35000 TFLOP/s}
compute_capability: 10.7  # assumed: it has at least Blackwell's features
multiprocessors: 224  # assumed
flash2_speed: 0.4  # assumed, as on Blackwell
