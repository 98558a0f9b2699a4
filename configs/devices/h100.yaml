# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); ai-dynamo/aiconfigurator, h100_sxm.yaml.
name: H100 SXM
memory: 79.11 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 3350 GB/s
power: 700 W
host_bandwidth: 64 GB/s  # PCIe 5 x16, nominal
flops: {fp32: 67 TFLOP/s, fp16: 989 TFLOP/s, bf16: 989 TFLOP/s, fp8: 1979 TFLOP/s}
compute_capability: 9.0
multiprocessors: 132
host_speed: 1  # other hosts are measured against its own
stream_efficiency: 0.88  # a triad at 2970 GB/s, and at 4150 on the H200 (Azure/AI-benchmarking-guide)

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
split_k_recovery: 0.416
tile_reload_cost: 0.0209
kernel_overhead: 3.2 us
matmul_efficiency: 0.85
matmul_startup: 137
sustained_rate: 0.82
speed_spread: 0.0109
fp8_speed: 0.903
memory_efficiency: 0.802
attention_efficiency: 0.884
attention_softmax: 61.5
attention_backward_softmax: 2.26
attention_startup: 1.92
attention_backward_speed: 0.814
flash2_speed: 0.553
measured_rates: 67/989/989/1979 TFLOP/s and 3350 GB/s
