# One GPU. Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); ai-dynamo/aiconfigurator, gb200.yaml.
name: GB200
like: b200
memory: 184.31 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 8000 GB/s
power: 1200 W
host_bandwidth: 225 GB/s  # NVLink-C2C, nominal: a Grace's 450 GB/s each way serves two GPUs
flops: {fp32: 80 TFLOP/s, fp16: 2500 TFLOP/s, bf16: 2500 TFLOP/s, fp8: 5000 TFLOP/s, fp4: 10000 TFLOP/s}
compute_capability: 10.0
multiprocessors: 152
flash2_speed: 0.4  # assumed: no timing of FlashAttention-2 on Blackwell is at hand

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
host_speed: 0.956
split_k_recovery: 0.65
tile_reload_cost: 0.0469
kernel_overhead: 2.76 us
matmul_efficiency: 0.724
matmul_startup: 51.4
sustained_rate: 0.705
speed_spread: 0.0121
fp8_speed: 1.03
fp4_speed: 0.821
memory_efficiency: 0.713
stream_efficiency: 0.75
attention_efficiency: 0.905
attention_softmax: 92.8
attention_backward_softmax: 1.89
attention_startup: 2.17
attention_backward_speed: 0.673
measured_rates: 80/2500/2500/5000 TFLOP/s and 8000 GB/s
