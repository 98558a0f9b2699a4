# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); ai-dynamo/aiconfigurator, b200_sxm.yaml.
# Sources give 7700 or 8000 GB/s for the memory.
name: B200
memory: 180 GiB
memory_bandwidth: 7700 GB/s
host_bandwidth: 64 GB/s  # PCIe 5 x16, nominal
flops: {fp32: 80 TFLOP/s, fp16: 2250 TFLOP/s, bf16: 2250 TFLOP/s, fp8: 4500 TFLOP/s}
# A roofline fitted to the B200 kernel timings of ai-dynamo/aiconfigurator.
matmul_efficiency: 0.652
attention_efficiency: 0.494
memory_efficiency: 0.639
kernel_overhead: 2.81 us
