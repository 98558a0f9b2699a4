# Data sheet: cli99/llm-analysis, v100-sxm-32gb.json.
name: V100 SXM 32 GB
memory: 31.74 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 900 GB/s
power: 300 W
host_bandwidth: 16 GB/s  # PCIe 3 x16, nominal
flops: {fp32: 15.7 TFLOP/s, fp16: 125 TFLOP/s}
compute_capability: 7.0
multiprocessors: 80

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
split_k_recovery: 0.384
tile_reload_cost: 0.08  # no measurement moved it
kernel_overhead: 3 us
matmul_efficiency: 0.862
matmul_startup: 75.5
sustained_rate: 0.731
memory_efficiency: 0.75  # no measurement moved it
measured_rates: 15.7/125 TFLOP/s and 900 GB/s
