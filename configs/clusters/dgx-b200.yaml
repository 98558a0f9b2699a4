# Link rates: stas00/ml-engineering (CC BY-SA 4.0). NICs are 400 Gb/s as on AWS P6-B200; some have 800.
name: dgx-b200
device: b200
scale_up: {topology: switch, size: 8, bandwidth: 900 GB/s}
scale_out: {topology: switch, bandwidth: 400 Gb/s}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
collective_overhead: 8.06 us
scale_up.latency: 1.2 us
scale_up.efficiency: 0.865
scale_up.nvls_efficiency: 0.531
scale_up.fill: 0.136
scale_up.copy_cost: 0.838
scale_out.latency: 5.32 us
scale_out.efficiency: 0.98
scale_out.overhead: 21.8 us
scale_out.fill: 0.274
scale_out.tree_speed: 0.7  # its default: no measurement moved it
