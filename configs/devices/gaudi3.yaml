# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0).
name: Gaudi 3
like: gaudi2
memory: 128 GiB  # nominal
memory_bandwidth: 3700 GB/s
power: 900 W
host_bandwidth: 64 GB/s  # PCIe 5 x16, nominal
flops: {fp32: 229 TFLOP/s, fp16: 459 TFLOP/s, bf16: 1677 TFLOP/s, fp8: 1677 TFLOP/s}
transposed_operands: true

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
kernel_overhead: 3 us  # no measurement moved it
matmul_efficiency: 0.949
matmul_startup: 123
sustained_rate: 0.613
fp8_speed: 1.08
memory_efficiency: 0.75  # no measurement moved it
