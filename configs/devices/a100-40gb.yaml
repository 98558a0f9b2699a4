# The memory's rate: cli99/llm-analysis, a100-sxm-40gb.json. The rest is taken from the 80 GB part.
base: a100
name: A100 SXM 40 GB
memory: 39.5 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 1555 GB/s

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
measured_rates: 19.5/312/312 TFLOP/s and 1555 GB/s
