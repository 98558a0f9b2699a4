# PyTorch's torchtitan: FSDP2 with fp32 reductions, PyTorch's own attention, and, with `tp_overlap`, async TP.
base: fsdp
name: torchtitan
flash_version: sdpa
loss: fused-fp32
defaults: {grad_precision: fp32}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 1.06
elementwise_speed: 1.1  # on its bound
flash_speed: 0.724
launch_cost: 55.5 us
pass_overhead: 262 us
step_overhead: 67.5 ms
overlap_slowdown: 0.344
allocator_slack: 0.032
allocator_spare_blocks: 2.22
allocator_tp_buffers: 41.4
runtime_memory: 2.54 GiB
range.runs: [H100 SXM = 0.227, MI300X = 0.493]
range.kinds: [experts = 0.266, hybrid = 0.771, lora = 0.251]
range.memory: 0.938
