# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); ai-dynamo/aiconfigurator, a100_sxm.yaml.
name: A100 SXM 80 GB
memory: 80 GiB
memory_bandwidth: 2039 GB/s
host_bandwidth: 32 GB/s  # PCIe 4 x16, nominal
flops: {fp32: 19.5 TFLOP/s, fp16: 312 TFLOP/s, bf16: 312 TFLOP/s}
# A roofline fitted to the A100 kernel timings of ai-dynamo/aiconfigurator.
matmul_efficiency: 0.764
attention_efficiency: 0.595
memory_efficiency: 0.604
kernel_overhead: 6.95 us
