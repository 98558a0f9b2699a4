# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); ai-dynamo/aiconfigurator, b300_sxm.yaml.
# The power is from mlcommons/training_results_v5.1, nebius_b300_n1.json.
name: B300
like: gb300  # the same chip, with its faster exponentials and fp4
memory: 267.69 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 7750 GB/s
power: 1100 W
host_bandwidth: 128 GB/s  # PCIe 6 x16, nominal
flops: {fp32: 80 TFLOP/s, fp16: 2250 TFLOP/s, bf16: 2250 TFLOP/s, fp8: 4500 TFLOP/s, fp4: 14000 TFLOP/s}
compute_capability: 10.3
multiprocessors: 148  # assumed: as on the B200
flash2_speed: 0.4  # assumed: no timing of FlashAttention-2 on Blackwell is at hand

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
split_k_recovery: 0.569
tile_reload_cost: 0.0593
kernel_overhead: 2.51 us
matmul_efficiency: 0.821
matmul_startup: 53
sustained_rate: 0.734
fp8_speed: 1.06
memory_efficiency: 0.716
measured_rates: 80/2250/2250/4500 TFLOP/s and 7750 GB/s
