# Link rates: jax-ml/scaling-book, tpus.md: 6 links of 90 GB/s, and 25 GB/s for a host of 4 chips.
# A slice is a scale-up domain: set scale_up.size to its chips. The latencies are assumed.
name: tpu-v5p
device: tpu-v5p
software: maxtext
scale_up: {topology: torus, dimensions: 3, wraps_every: 4, size: 8960, bandwidth: 540 GB/s, latency: 1 us}
scale_out: {topology: switch, bandwidth: 50 Gb/s, latency: 5 us}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
scale_up.efficiency: 0.804
scale_out.efficiency: 0.92  # no measurement moved it
scale_out.speed_spread: 0.0417
