# The dgx-h100's node, with the H20 (alibaba/InferSim, hardware/gpu.py). Some sites have half as many NICs.
base: dgx-h100
name: hgx-h20
device: h20
