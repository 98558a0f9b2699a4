# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); ai-dynamo/aiconfigurator, b200_sxm.yaml.
# Sources give 7700 or 8000 GB/s for the memory.
name: B200
memory: 178.35 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 7700 GB/s
power: 1000 W
host_bandwidth: 64 GB/s  # PCIe 5 x16, nominal
flops: {fp32: 80 TFLOP/s, fp16: 2250 TFLOP/s, bf16: 2250 TFLOP/s, fp8: 4500 TFLOP/s, fp4: 9000 TFLOP/s}
compute_capability: 10.0
multiprocessors: 148
flash2_speed: 0.4  # assumed: no timing of FlashAttention-2 on Blackwell is at hand

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
host_speed: 0.95
split_k_recovery: 0.635
tile_reload_cost: 0.0563
kernel_overhead: 2.33 us
matmul_efficiency: 0.716
matmul_startup: 49.7
sustained_rate: 0.639
speed_spread: 0.0121
fp8_speed: 1.18
fp4_speed: 0.797
memory_efficiency: 0.672
stream_efficiency: 0.784
attention_efficiency: 0.798
attention_softmax: 133
attention_backward_softmax: 1.89
attention_startup: 2.13
attention_backward_speed: 0.721
measured_rates: 80/2250/2250/4500 TFLOP/s and 7700 GB/s
