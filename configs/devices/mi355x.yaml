# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); AMD-AGI/Primus, pull request 855, for the compute units.
name: MI355X
like: mi325x
memory: 287.98 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 8000 GB/s
power: 1400 W
host_bandwidth: 64 GB/s  # PCIe 5 x16, nominal
flops: {fp32: 157.3 TFLOP/s, fp16: 2500 TFLOP/s, bf16: 2500 TFLOP/s, fp8: 5000 TFLOP/s, fp4: 10100 TFLOP/s}
block_scaling: true
multiprocessors: 256
tiles: [256x256, 256x224, 256x192, 256x128, 128x256, 128x128, 128x64, 64x64]  # among hipBLASLt's macro tiles

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
host_speed: 0.979
split_k_recovery: 0.234
tile_reload_cost: 0.461
kernel_overhead: 3.95 us
matmul_efficiency: 0.617
matmul_startup: 348
sustained_rate: 1  # on its bound
speed_spread: 0.0338
fp8_speed: 0.935
memory_efficiency: 0.744
stream_efficiency: 0.837
attention_efficiency: 0.771
attention_softmax: 78.6
attention_backward_softmax: 2.35
attention_startup: 2.78
attention_backward_speed: 0.826
measured_rates: 157.3/2500/2500/5000 TFLOP/s and 8000 GB/s
