# The H100's chip with other memory, so their timings are pooled.
# Data sheet: stas00/ml-engineering, compute/accelerator (CC BY-SA 4.0); ai-dynamo/aiconfigurator, h200_sxm.yaml.
base: h100
name: H200
memory: 139.8 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 4800 GB/s
power: 700 W

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
measured_rates: 67/989/989/1979 TFLOP/s and 4800 GB/s
