# NVLink: stas00/ml-engineering (CC BY-SA 4.0). The NIC rate is assumed: 100 Gb/s for two GPUs.
name: dgx-v100
caveat: >-
  dgx-v100 takes the node's NVLink wiring as a switch, and its NIC rate is assumed.
device: v100
# Latencies: NCCL's hop times for a ring under LL128 (NVIDIA/nccl 2.30.7, src/graph/tuning.cc).
# Efficiencies: ring all-gather reaches about 80% of NVLink (stas00/ml-engineering, network), and a
# 400 Gb/s NIC gives 46 GB/s (NVIDIA/nccl-tests, issue 290).
scale_up: {topology: switch, size: 8, bandwidth: 150 GB/s, latency: 1.9 us, efficiency: 0.8}
scale_out: {topology: switch, bandwidth: 50 Gb/s, latency: 4 us, efficiency: 0.92}
