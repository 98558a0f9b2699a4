# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); ai-dynamo/aiconfigurator, h200_sxm.yaml.
name: H200
memory: 141 GiB
memory_bandwidth: 4800 GB/s
host_bandwidth: 64 GB/s  # PCIe 5 x16, nominal
flops: {fp32: 67 TFLOP/s, fp16: 989 TFLOP/s, bf16: 989 TFLOP/s, fp8: 1979 TFLOP/s}
# A roofline fitted to the H200 kernel timings of ai-dynamo/aiconfigurator.
matmul_efficiency: 0.714
attention_efficiency: 0.55
memory_efficiency: 0.69
kernel_overhead: 3.49 us
