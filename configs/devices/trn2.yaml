# One chip. Data sheet: aws-neuron/aws-neuron-sdk, trainium2.rst (CC BY-SA 4.0).
name: Trainium2
like: trn1
memory: 96 GiB  # nominal
memory_bandwidth: 2900 GB/s
host_bandwidth: 32 GB/s  # assumed: PCIe 5 x8
flops: {fp32: 181 TFLOP/s, fp16: 667 TFLOP/s, bf16: 667 TFLOP/s, fp8: 1299 TFLOP/s}
matrix_unit: 128
