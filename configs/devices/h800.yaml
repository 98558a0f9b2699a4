# The H100's chip and memory, with fewer NVLinks, so it shares the H100's timings.
# Data sheet: alibaba/InferSim, hardware/gpu.py.
base: h100
name: H800
