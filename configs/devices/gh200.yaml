# The H100's chip beside a Grace, in the 96 GB form. Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0).
name: GH200
like: h100
memory: 94.5 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 4000 GB/s
power: 700 W  # assumed: the H100's. Sites cap the whole module at 450 to 1,000 W
host_bandwidth: 450 GB/s  # NVLink-C2C, nominal
flops: {fp32: 67 TFLOP/s, fp16: 989 TFLOP/s, bf16: 989 TFLOP/s, fp8: 1979 TFLOP/s}
compute_capability: 9.0
multiprocessors: 132
