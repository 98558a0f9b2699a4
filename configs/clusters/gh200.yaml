# Nodes of four GH200s, as in CSCS's Alps: six NVLinks of 25 GB/s join each pair, and each GPU has a Slingshot NIC.
name: gh200
device: gh200
scale_up: {topology: full-mesh, size: 4, bandwidth: 450 GB/s}
scale_out: {topology: switch, bandwidth: 200 Gb/s}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
collective_overhead: 3.95 us
scale_up.latency: 0.515 us
scale_up.efficiency: 0.815
scale_up.fill: 0.0919
scale_up.copy_cost: 0.349
scale_out.latency: 15.9 us
scale_out.efficiency: 0.98  # on its bound
scale_out.overhead: 125 us
scale_out.fill: 0.0212
scale_out.tree_speed: 0.404
