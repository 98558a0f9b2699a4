# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0).
name: MI300X
memory: 191.98 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 5300 GB/s
power: 750 W
host_bandwidth: 64 GB/s  # PCIe 5 x16, nominal
flops: {fp32: 163.4 TFLOP/s, fp16: 1307 TFLOP/s, bf16: 1307 TFLOP/s, fp8: 2610 TFLOP/s}
multiprocessors: 304
tiles: [256x256, 256x224, 256x192, 256x128, 128x256, 128x128, 128x64, 64x64]  # among hipBLASLt's macro tiles

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
host_speed: 0.985
split_k_recovery: 0.3
tile_reload_cost: 0.257
kernel_overhead: 3.6 us
matmul_efficiency: 0.656
matmul_startup: 254
sustained_rate: 0.732
speed_spread: 0.0343
fp8_speed: 0.853
memory_efficiency: 0.746
stream_efficiency: 0.841
attention_efficiency: 0.612
attention_softmax: 88.8
attention_backward_softmax: 2.27
attention_startup: 2.46
attention_backward_speed: 0.858
flash2_speed: 0.264
measured_rates: 163.4/1307/1307/2610 TFLOP/s and 5300 GB/s
