# Link rates: jax-ml/scaling-book, tpus.md: 6 links of 90 GB/s, and 25 GB/s for a host of 4 chips.
name: tpu-v5p
caveat: >-
  tpu-v5p has no timings behind it, and tori are not built yet: its 3-D torus is taken as a switch, which flatters groups that fill only part of a slice.
device: tpu-v5p
# Latencies: NCCL's hop times for a ring under LL128 (NVIDIA/nccl 2.30.7, src/graph/tuning.cc).
# Efficiencies: ring all-gather reaches about 80% of NVLink (stas00/ml-engineering, network), and a
# 400 Gb/s NIC gives 46 GB/s (NVIDIA/nccl-tests, issue 290).
scale_up: {topology: switch, size: 8960, bandwidth: 540 GB/s, latency: 1.9 us, efficiency: 0.8}
scale_out: {topology: switch, bandwidth: 50 Gb/s, latency: 4 us, efficiency: 0.92}
