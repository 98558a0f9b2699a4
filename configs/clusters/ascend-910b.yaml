# HCCS: 7 direct links of 56 GB/s, both directions together, by the blog post "GPU Performance (Data
# Sheets) Quick Reference (2023)". The NIC rate is assumed.
name: ascend-910b
caveat: >-
  ascend-910b's data sheet comes from secondary sources, and its runs don't name their chip.
device: ascend-910b
software: mindspeed
# Assumed: latencies near those fitted for NVIDIA's nodes, and the default efficiencies.
scale_up: {topology: full-mesh, size: 8, bandwidth: 196 GB/s, latency: 1 us}
scale_out: {topology: switch, bandwidth: 200 Gb/s, latency: 5 us}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
scale_up.efficiency: 0.805
scale_out.efficiency: 0.914
