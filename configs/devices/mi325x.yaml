# The MI300X's chip with more power and other memory. Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0).
name: MI325X
like: mi300x
memory: 255.98 GiB  # the capacity in training logs (hisohara/ai-scripts)
memory_bandwidth: 6000 GB/s
power: 1000 W
host_bandwidth: 64 GB/s  # PCIe 5 x16, nominal
flops: {fp32: 163.4 TFLOP/s, fp16: 1307 TFLOP/s, bf16: 1307 TFLOP/s, fp8: 2610 TFLOP/s}
multiprocessors: 304
tiles: [256x256, 256x224, 256x192, 256x128, 128x256, 128x128, 128x64, 64x64]  # among hipBLASLt's macro tiles

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
host_speed: 0.982
split_k_recovery: 0.265
tile_reload_cost: 0.344
kernel_overhead: 3.77 us
matmul_efficiency: 0.611
matmul_startup: 286
sustained_rate: 0.857
speed_spread: 0.0322
fp8_speed: 0.962
memory_efficiency: 0.745
stream_efficiency: 0.844
attention_efficiency: 0.811
attention_softmax: 83.1
attention_backward_softmax: 2.31
attention_startup: 2.61
attention_backward_speed: 0.844
measured_rates: 163.4/1307/1307/2610 TFLOP/s and 6000 GB/s
