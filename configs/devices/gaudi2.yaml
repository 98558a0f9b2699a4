# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0).
name: Gaudi 2
memory: 96 GiB  # nominal
memory_bandwidth: 2460 GB/s
power: 600 W
host_bandwidth: 32 GB/s  # PCIe 4 x16, nominal
flops: {bf16: 432 TFLOP/s, fp8: 865 TFLOP/s}
transposed_operands: true

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
host_speed: 1  # no measurement moved it
kernel_overhead: 3 us
matmul_efficiency: 0.949
matmul_startup: 123
sustained_rate: 0.895
speed_spread: 0.00998
fp8_speed: 1.07
memory_efficiency: 0.75  # no measurement moved it
stream_efficiency: 0.864
attention_efficiency: 0.762
attention_softmax: 80.7
attention_backward_speed: 0.777
flash2_speed: 0.65
measured_rates: 432/865 TFLOP/s and 2460 GB/s
