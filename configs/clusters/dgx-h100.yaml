# Link rates: stas00/ml-engineering (CC BY-SA 4.0); ai-dynamo/aiconfigurator, h100_sxm.yaml.
name: dgx-h100
device: h100
scale_up: {topology: switch, size: 8, bandwidth: 450 GB/s}
scale_out: {topology: switch, bandwidth: 400 Gb/s}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
collective_overhead: 5.07 us
scale_up.latency: 0.763 us
scale_up.efficiency: 0.874
scale_up.nvls_efficiency: 0.656
scale_up.fill: 0.185
scale_up.copy_cost: 0.542
scale_out.latency: 4.27 us
scale_out.efficiency: 0.958
scale_out.overhead: 33.8 us
scale_out.fill: 0.361
scale_out.tree_speed: 0.7  # no measurement moved it
