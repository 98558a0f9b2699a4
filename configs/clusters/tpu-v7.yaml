# Link rates: docs.cloud.google.com/tpu/docs/tpu7x: 1,200 GB/s in both directions together.
# A slice is a scale-up domain: set scale_up.size to its chips. The latencies are assumed.
name: tpu-v7
device: tpu-v7
software: maxtext
scale_up: {topology: torus, dimensions: 3, wraps_every: 4, size: 9216, bandwidth: 600 GB/s, latency: 1 us}
scale_out: {topology: switch, bandwidth: 100 Gb/s, latency: 5 us}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
scale_up.efficiency: 1  # on its bound
scale_out.efficiency: 0.949
scale_out.speed_spread: 0.134
