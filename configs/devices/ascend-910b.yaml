# Low confidence: secondary sources, which disagree. The fp16 peak is from boardor.com's
# blog; bf16 is taken as equal, since FlagOpen/FlagPerf measures 304.3 TFLOP/s in it. The memory's
# rate is the figure that public comparison tables commonly give; no data sheet confirms it.
name: Ascend 910B
memory: 60.96 GiB  # the total capacity in PyTorch's out-of-memory messages
memory_bandwidth: 1600 GB/s
power: 350 W  # FlagOpen/FlagPerf, for an Atlas 800T A2 server
host_bandwidth: 32 GB/s  # assumed: PCIe 4 x16
flops: {fp16: 320 TFLOP/s, bf16: 320 TFLOP/s}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
host_speed: 0.998
matmul_efficiency: 0.851
matmul_startup: 164
sustained_rate: 0.855
speed_spread: 0.00959
stream_efficiency: 0.768
attention_efficiency: 0.697
attention_softmax: 91.6
attention_backward_speed: 0.766
measured_rates: 320/320 TFLOP/s and 1600 GB/s
