# PyTorch's torchtitan: FSDP2 with fp32 reductions, PyTorch's own attention, and, with `tp_overlap`, async TP.
base: fsdp
name: torchtitan
flash_version: sdpa
loss: eager
defaults: {grad_precision: fp32}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.956
elementwise_speed: 1.1  # on its bound
flash_speed: 0.72
launch_cost: 55.4 us
pass_overhead: 262 us
step_overhead: 39.1 ms
overlap_slowdown: 0.326
allocator_slack: 0.0166
allocator_spare_blocks: 1.81
allocator_tp_buffers: 1.47
runtime_memory: 1.94 GiB
range.runs: [H100 SXM = 0.254, MI300X = 0.596]
range.kinds: [experts = 0.259, hybrid = 0.557, lora = 0.184]
range.memory: 0.617
