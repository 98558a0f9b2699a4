# One GPU. Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); ai-dynamo/aiconfigurator, gb300.yaml.
name: GB300
like: gb200
memory: 276.5 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 8000 GB/s
power: 1400 W
host_bandwidth: 225 GB/s  # NVLink-C2C, nominal: a Grace's 450 GB/s each way serves two GPUs
flops: {fp32: 80 TFLOP/s, fp16: 2500 TFLOP/s, bf16: 2500 TFLOP/s, fp8: 5000 TFLOP/s, fp4: 15000 TFLOP/s}
compute_capability: 10.3
multiprocessors: 152  # assumed: as on the GB200
flash2_speed: 0.4  # assumed: no timing of FlashAttention-2 on Blackwell is at hand

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
host_speed: 0.944
split_k_recovery: 0.616
tile_reload_cost: 0.0516
kernel_overhead: 2.87 us
matmul_efficiency: 0.805
matmul_startup: 49.1
sustained_rate: 0.807
speed_spread: 0.0118
fp8_speed: 1.11
fp4_speed: 0.612
memory_efficiency: 0.723
stream_efficiency: 0.745
attention_efficiency: 1  # on its bound
attention_softmax: 73.2
attention_backward_softmax: 1.91
attention_startup: 2.24
attention_backward_speed: 0.646
measured_rates: 80/2500/2500/5000 TFLOP/s and 8000 GB/s
