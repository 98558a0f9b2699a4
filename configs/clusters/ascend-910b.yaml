# HCCS: 7 direct links of 56 GB/s, both directions together, by the blog post "GPU Performance (Data
# Sheets) Quick Reference (2023)". The NIC rate is assumed.
name: ascend-910b
caveat: >-
  ascend-910b has no timings behind it, and its rates come from secondary sources or are assumed.
device: ascend-910b
# Latencies: NCCL's hop times for a ring under LL128 (NVIDIA/nccl 2.30.7, src/graph/tuning.cc).
# Efficiencies: ring all-gather reaches about 80% of NVLink (stas00/ml-engineering, network), and a
# 400 Gb/s NIC gives 46 GB/s (NVIDIA/nccl-tests, issue 290).
scale_up: {topology: full-mesh, size: 8, bandwidth: 196 GB/s, latency: 1.9 us, efficiency: 0.8}
scale_out: {topology: switch, bandwidth: 200 Gb/s, latency: 4 us, efficiency: 0.92}
