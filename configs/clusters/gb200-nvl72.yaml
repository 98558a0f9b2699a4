# Link rates: stas00/ml-engineering (CC BY-SA 4.0); oracle-quickstart/oci-gpu-quickstarts,
# README-GB200.md. NICs are 400 or 800 Gb/s, by the rack's shape.
name: gb200-nvl72
device: gb200
scale_up: {topology: switch, size: 72, aligned: true, bandwidth: 900 GB/s}
scale_out: {topology: switch, bandwidth: 400 Gb/s}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
collective_overhead: 8.53 us
scale_up.latency: 1.11 us
scale_up.efficiency: 0.867
scale_up.nvls_efficiency: 0.483
scale_up.fill: 0.168
scale_up.copy_cost: 0.806
scale_out.latency: 4.7 us
scale_out.efficiency: 0.839
scale_out.overhead: 11 us
scale_out.fill: 0.513
scale_out.tree_speed: 0.411
