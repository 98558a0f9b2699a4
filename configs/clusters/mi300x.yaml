# Link rates: stas00/ml-engineering (CC BY-SA 4.0): 7 direct links of 64 GB/s. The NIC rate is assumed.
name: mi300x
caveat: >-
  mi300x has no kernel or collective timings behind it. Its efficiencies, latencies and NIC rate are assumed.
device: mi300x
# Latencies: NCCL's hop times for a ring under LL128 (NVIDIA/nccl 2.30.7, src/graph/tuning.cc).
# Efficiencies: ring all-gather reaches about 80% of NVLink (stas00/ml-engineering, network), and a
# 400 Gb/s NIC gives 46 GB/s (NVIDIA/nccl-tests, issue 290).
scale_up: {topology: full-mesh, size: 8, bandwidth: 448 GB/s, latency: 1.9 us, efficiency: 0.8}
scale_out: {topology: switch, bandwidth: 400 Gb/s, latency: 4 us, efficiency: 0.92}
