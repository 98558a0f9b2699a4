# Link rates: stas00/ml-engineering, network (CC BY-SA 4.0): 7 direct links of 76.5 GB/s, and a Pollara 400 for each GPU.
name: mi355x
device: mi355x
software: megatron-rocm
scale_up: {topology: full-mesh, size: 8, bandwidth: 535.5 GB/s}
scale_out: {topology: switch, bandwidth: 400 Gb/s}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
collective_overhead: 4.72 us
scale_up.latency: 1.36 us
scale_up.efficiency: 0.779
scale_up.fill: 0.316
scale_up.copy_cost: 0.729
scale_out.latency: 4.8 us
scale_out.efficiency: 0.949
scale_out.overhead: 7.01 us
scale_out.fill: 0.214
scale_out.tree_speed: 0.553
