# Link rates: jax-ml/scaling-book, tpus.md: 4 links of 45 GB/s, and 25 GB/s for a host of 8 chips.
# A slice is a scale-up domain: set scale_up.size to its chips. The latencies are assumed.
name: tpu-v5e
device: tpu-v5e
software: maxtext
scale_up: {topology: torus, dimensions: 2, wraps_every: 16, size: 256, bandwidth: 180 GB/s, latency: 1 us}
scale_out: {topology: switch, bandwidth: 25 Gb/s, latency: 5 us}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
scale_up.efficiency: 0.829
scale_out.efficiency: 0.951
scale_out.speed_spread: 0.0585
