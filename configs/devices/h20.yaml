# SXM, 96 GB. Data sheet: alibaba/InferSim, hardware/gpu.py; huggingface.co/hardware/h20 for the power.
name: H20
like: h100
memory: 95 GiB  # the driver reports 95.58 GiB, and keeps about 0.55 as on the H100
memory_bandwidth: 4096 GB/s
power: 400 W
host_bandwidth: 64 GB/s  # PCIe 5 x16, nominal
flops: {fp16: 148 TFLOP/s, bf16: 148 TFLOP/s, fp8: 296 TFLOP/s}
compute_capability: 9.0
multiprocessors: 78
