# Link rates: stas00/ml-engineering, network (CC BY-SA 4.0): 7 direct links of 76.5 GB/s, and a Pollara 400 for each GPU.
name: mi355x
device: mi355x
software: megatron-rocm
scale_up: {topology: full-mesh, size: 8, bandwidth: 535.5 GB/s}
scale_out: {topology: switch, bandwidth: 400 Gb/s}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
collective_overhead: 4.72 us
scale_up.latency: 1.44 us
scale_up.efficiency: 0.787
scale_up.fill: 0.316
scale_up.copy_cost: 0.733
scale_out.latency: 4.77 us
scale_out.efficiency: 0.947
scale_out.overhead: 6.83 us
scale_out.fill: 0.199
scale_out.tree_speed: 0.562
