# Data sheet: cli99/llm-analysis, v100-sxm-32gb.json.
name: V100 SXM 32 GB
memory: 32 GiB
memory_bandwidth: 900 GB/s
host_bandwidth: 16 GB/s  # PCIe 3 x16, nominal
flops: {fp32: 15.7 TFLOP/s, fp16: 125 TFLOP/s}
# A roofline fitted to published V100 matmul timings. Attention and the overhead are assumed: the a100's.
matmul_efficiency: 0.65
attention_efficiency: 0.595
memory_efficiency: 0.7
kernel_overhead: 6.95 us
