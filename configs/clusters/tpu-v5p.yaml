# Link rates: jax-ml/scaling-book, tpus.md: 6 links of 90 GB/s, and 25 GB/s for a host of 4 chips.
name: tpu-v5p
caveat: >-
  tpu-v5p has no timings behind it. Its slice is taken as a torus, though only whole cubes of 4 x 4 x 4 wrap around.
device: tpu-v5p
# Assumed: latencies near those fitted for NVIDIA's nodes, and the default efficiencies.
scale_up: {topology: torus, dimensions: 3, size: 8960, bandwidth: 540 GB/s, latency: 1 us}
scale_out: {topology: switch, bandwidth: 50 Gb/s, latency: 5 us}
