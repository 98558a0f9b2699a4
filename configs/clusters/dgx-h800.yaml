# The same node as dgx-h100, with the H800 and its slower NVLink (alibaba/InferSim, hardware/gpu.py).
# The NICs are those of DeepSeek's cluster (deepseek-ai/DeepEP, docs/legacy.md).
base: dgx-h100
name: dgx-h800
device: h800
scale_up: {bandwidth: 200 GB/s}
