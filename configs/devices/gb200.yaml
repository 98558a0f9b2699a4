# One GPU. Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); ai-dynamo/aiconfigurator, gb200.yaml.
# Memory: what the driver reports in oracle-quickstart/oci-gpu-quickstarts, README-GB200.md.
name: GB200
memory: 185 GiB
memory_bandwidth: 8000 GB/s
flops: {fp32: 80 TFLOP/s, fp16: 2500 TFLOP/s, bf16: 2500 TFLOP/s, fp8: 5000 TFLOP/s}
# A roofline fitted to the GB200 kernel timings of ai-dynamo/aiconfigurator.
matmul_efficiency: 0.649
attention_efficiency: 0.489
memory_efficiency: 0.697
kernel_overhead: 3.03 us
