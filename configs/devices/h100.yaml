# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); ai-dynamo/aiconfigurator, h100_sxm.yaml.
name: H100 SXM
memory: 80 GiB
memory_bandwidth: 3350 GB/s
host_bandwidth: 64 GB/s  # PCIe 5 x16, nominal
flops: {fp32: 67 TFLOP/s, fp16: 989 TFLOP/s, bf16: 989 TFLOP/s, fp8: 1979 TFLOP/s}
# A roofline fitted to the H100 kernel timings of ai-dynamo/aiconfigurator.
matmul_efficiency: 0.748
attention_efficiency: 0.535
memory_efficiency: 0.771
kernel_overhead: 3.57 us
