# Link rates: stas00/ml-engineering (CC BY-SA 4.0); ai-dynamo/aiconfigurator, a100_sxm.yaml.
name: dgx-a100
device: a100
scale_up: {topology: switch, size: 8, bandwidth: 300 GB/s}
# The latency is assumed: near those fitted for later nodes.
scale_out: {topology: switch, bandwidth: 200 Gb/s, latency: 5 us}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
collective_overhead: 10.1 us
scale_up.latency: 0.671 us
scale_up.efficiency: 0.868
scale_up.fill: 0.881
scale_up.copy_cost: 0.619
scale_out.efficiency: 0.923
