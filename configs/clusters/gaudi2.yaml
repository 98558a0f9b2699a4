# Link rates: stas00/ml-engineering, network (CC BY-SA 4.0): of 24 ports of 100 Gb/s, 21 stay in the node.
# The latencies are assumed.
name: gaudi2
device: gaudi2
software: megatron-gaudi
scale_up: {topology: full-mesh, size: 8, bandwidth: 262.5 GB/s, latency: 2 us}
scale_out: {topology: switch, bandwidth: 300 Gb/s, latency: 5 us}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
scale_up.efficiency: 0.968
scale_out.efficiency: 0.859
