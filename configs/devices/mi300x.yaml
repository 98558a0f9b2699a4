# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0).
name: MI300X
memory: 191.98 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 5300 GB/s
power: 750 W
host_bandwidth: 64 GB/s  # PCIe 5 x16, nominal
flops: {fp32: 163.4 TFLOP/s, fp16: 1307 TFLOP/s, bf16: 1307 TFLOP/s, fp8: 2610 TFLOP/s}
multiprocessors: 304
# Assumed: the default efficiencies, scaled by how near this part's best matmul in that source comes
# to its peak (668.4 of 1307 TFLOP/s), against the H100's (794.5 of 989).
matmul_efficiency: 0.52
attention_efficiency: 0.5
