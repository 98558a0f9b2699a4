# One of a chip's two NeuronCores. Data sheet: aws-neuron/aws-neuron-sdk, trainium.rst (CC BY-SA 4.0).
name: Trainium NeuronCore
memory: 16 GiB  # nominal
memory_bandwidth: 440 GB/s
host_bandwidth: 8 GB/s  # assumed: half of PCIe 4 x8
flops: {fp32: 23.75 TFLOP/s, fp16: 95 TFLOP/s, bf16: 95 TFLOP/s, fp8: 95 TFLOP/s}
matrix_unit: 128

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_efficiency: 0.752
matmul_startup: 92.7
sustained_rate: 0.685
speed_spread: 0.011
stream_efficiency: 0.88
attention_efficiency: 0.804
attention_softmax: 79.1
attention_backward_speed: 0.783
measured_rates: 23.75/95/95/95 TFLOP/s and 440 GB/s
