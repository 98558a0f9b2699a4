# Link rates: stas00/ml-engineering (CC BY-SA 4.0). NICs are 400 Gb/s as on AWS P6-B200; some have 800.
name: dgx-b200
device: b200
# Latencies: NCCL's hop times for a ring under LL128 (NVIDIA/nccl 2.30.7, src/graph/tuning.cc).
# Efficiencies: ring all-gather reaches about 80% of NVLink (stas00/ml-engineering, network), and a
# 400 Gb/s NIC gives 46 GB/s (NVIDIA/nccl-tests, issue 290).
scale_up: {topology: switch, size: 8, bandwidth: 900 GB/s, latency: 1.9 us, efficiency: 0.8}
scale_out: {topology: switch, bandwidth: 400 Gb/s, latency: 4 us, efficiency: 0.92}
