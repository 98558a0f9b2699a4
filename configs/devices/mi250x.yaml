# One of a module's two dies (GCDs), which software sees as a device. Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0).
name: MI250X GCD
like: mi300x
memory: 63.98 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 1640 GB/s
power: 280 W
host_bandwidth: 36 GB/s  # Infinity Fabric, nominal (Lumi-supercomputer/lumi-userguide, lumig.md)
flops: {fp32: 23.95 TFLOP/s, fp16: 191.5 TFLOP/s, bf16: 191.5 TFLOP/s}
multiprocessors: 110

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
host_speed: 0.985
matmul_efficiency: 0.628
matmul_startup: 256
sustained_rate: 0.847
speed_spread: 0.0447
stream_efficiency: 0.839
measured_rates: 23.95/191.5/191.5 TFLOP/s and 1640 GB/s
