# Link rates: stas00/ml-engineering (CC BY-SA 4.0); ai-dynamo/aiconfigurator, h100_sxm.yaml.
name: dgx-h100
device: h100
scale_up: {topology: switch, size: 8, bandwidth: 450 GB/s}
scale_out: {topology: switch, bandwidth: 400 Gb/s}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/costs.md.
collective_overhead: 5.08 us
scale_up.latency: 0.762 us
scale_up.efficiency: 0.874
scale_up.nvls_efficiency: 0.656
scale_up.fill: 0.178
scale_up.copy_cost: 0.543
scale_out.latency: 4.36 us
scale_out.efficiency: 0.951
scale_out.overhead: 36.1 us
scale_out.fill: 0.399
scale_out.tree_speed: 0.7  # its default: no measurement moved it
