# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); ai-dynamo/aiconfigurator, h100_sxm.yaml.
name: H100 SXM
memory: 79.11 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 3350 GB/s
power: 700 W
host_bandwidth: 64 GB/s  # PCIe 5 x16, nominal
flops: {fp32: 67 TFLOP/s, fp16: 989 TFLOP/s, bf16: 989 TFLOP/s, fp8: 1979 TFLOP/s}
compute_capability: 9.0
multiprocessors: 132
stream_efficiency: 0.88  # a triad at 2970 GB/s, and at 4150 on the H200 (Azure/AI-benchmarking-guide)

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
host_speed: 0.941
split_k_recovery: 0.411
tile_reload_cost: 0.024
kernel_overhead: 2.96 us
matmul_efficiency: 0.848
matmul_startup: 152
sustained_rate: 0.795
speed_spread: 0.00728
fp8_speed: 0.911
memory_efficiency: 0.798
attention_efficiency: 0.903
attention_softmax: 72.2
attention_startup: 1.92
attention_backward_speed: 0.733
flash2_speed: 0.529
measured_rates: 67/989/989/1979 TFLOP/s and 2400 GB/s
