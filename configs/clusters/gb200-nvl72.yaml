# Link rates: stas00/ml-engineering (CC BY-SA 4.0); oracle-quickstart/oci-gpu-quickstarts,
# README-GB200.md. NICs are 400 or 800 Gb/s, by the rack's shape.
name: gb200-nvl72
device: gb200
# Latencies: NCCL's hop times for a ring under LL128 (NVIDIA/nccl 2.30.7, src/graph/tuning.cc).
# Efficiencies: ring all-gather reaches about 80% of NVLink (stas00/ml-engineering, network), and a
# 400 Gb/s NIC gives 46 GB/s (NVIDIA/nccl-tests, issue 290).
scale_up: {topology: switch, size: 72, bandwidth: 900 GB/s, latency: 1.9 us, efficiency: 0.8}
scale_out: {topology: switch, bandwidth: 400 Gb/s, latency: 4 us, efficiency: 0.92}
