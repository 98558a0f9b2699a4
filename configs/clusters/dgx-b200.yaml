# Link rates: stas00/ml-engineering (CC BY-SA 4.0). NICs are 400 Gb/s as on AWS P6-B200; some have 800.
name: dgx-b200
device: b200
scale_up: {topology: switch, size: 8, bandwidth: 900 GB/s}
scale_out: {topology: switch, bandwidth: 400 Gb/s}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
collective_overhead: 7.85 us
scale_up.latency: 1.2 us
scale_up.efficiency: 0.9
scale_up.nvls_efficiency: 0.506
scale_up.fill: 0.167
scale_up.copy_cost: 0.909
scale_out.latency: 5.32 us
scale_out.efficiency: 0.98  # on its bound
scale_out.overhead: 22.4 us
scale_out.fill: 0.274
scale_out.tree_speed: 0.915
