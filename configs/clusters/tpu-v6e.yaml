# Link rates: jax-ml/scaling-book, tpus.md: 4 links of 90 GB/s, and 12.5 GB/s for each chip.
# A slice is a scale-up domain: set scale_up.size to its chips. The latencies are assumed.
name: tpu-v6e
device: tpu-v6e
software: maxtext
scale_up: {topology: torus, dimensions: 2, wraps_every: 16, size: 256, bandwidth: 360 GB/s, latency: 1 us}
scale_out: {topology: switch, bandwidth: 100 Gb/s, latency: 5 us}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
scale_up.efficiency: 0.905
scale_out.efficiency: 0.949
scale_out.speed_spread: 0.134
