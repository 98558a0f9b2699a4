# Link rates: stas00/ml-engineering, network (CC BY-SA 4.0): 7 direct links of 64 GB/s.
# The NIC's rate follows from an all-reduce on two nodes (hisohara/ai-scripts).
name: mi300x
device: mi300x
software: megatron-rocm
scale_up: {topology: full-mesh, size: 8, bandwidth: 448 GB/s}
scale_out: {topology: switch, bandwidth: 400 Gb/s}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
collective_overhead: 21.5 us
scale_up.latency: 2.11 us
scale_up.efficiency: 0.74
scale_up.fill: 0.0289
scale_up.copy_cost: 0.357
scale_out.latency: 4.71 us
scale_out.efficiency: 0.907
scale_out.overhead: 12.3 us
scale_out.fill: 0.0591
scale_out.tree_speed: 0.688
