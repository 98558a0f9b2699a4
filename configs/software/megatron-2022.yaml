# Megatron-LM of 2021 and 2022 (arXiv:2104.04473, 2205.05198): unfused attention and loss, an
# unsharded optimizer, and blocking pipeline sends, scattered over tp.
base: megatron
name: megatron-2022
attention: unfused
# With `attention: flash`, it is FlashAttention-2 at its benchmarks' speed.
flash_version: 2
flash_speed: 1
dp_overlap: false
sp_overlap: false
pp_overlap: false
pp_scatter: true
fused_kernels: [norm]
fsdp_queue: 0
loss: unfused
# As in the first paper's code (50a4b5fa02). Releases since July 2021 (4e64903dcb) free the copy.
keeps_gradient_copy: true
launch_rules: none
defaults: {zero: 0, sequence_parallel: false, grad_precision: weights}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 1
elementwise_speed: 0.68
launch_cost: 56.3 us
pass_overhead: 246 us
step_overhead: 26.8 ms
overlap_slowdown: 0.316
allocator_slack: 0.0846
allocator_spare_blocks: 0.383
allocator_tp_buffers: 4.61
runtime_memory: 1.33 GiB
range.runs: [A100 SXM 80 GB = 0.086]
range.kinds: [experts = 0.259, hybrid = 0.557, lora = 0.184]
range.memory: 0.126
