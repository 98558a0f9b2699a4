# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); ai-dynamo/aiconfigurator, a100_sxm.yaml.
name: A100 SXM 80 GB
memory: 79.25 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 2039 GB/s
power: 400 W
host_bandwidth: 32 GB/s  # PCIe 4 x16, nominal
flops: {fp32: 19.5 TFLOP/s, fp16: 312 TFLOP/s, bf16: 312 TFLOP/s}
compute_capability: 8.0
multiprocessors: 108
stream_efficiency: 0.83  # a triad at 1700 GB/s (Azure/AI-benchmarking-guide)

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
host_speed: 0.982
split_k_recovery: 0.29
tile_reload_cost: 0.201
kernel_overhead: 4.47 us
matmul_efficiency: 0.915
matmul_startup: 183
sustained_rate: 0.88
speed_spread: 0.00965
memory_efficiency: 0.687
attention_efficiency: 0.854
attention_softmax: 66.3
attention_backward_softmax: 2.17
attention_startup: 0.466
attention_backward_speed: 0.872
flash2_speed: 1  # no measurement moved it
measured_rates: 19.5/312/312 TFLOP/s and 2039 GB/s
