# Megatron-LM of 2021 and 2022 (arXiv:2104.04473, 2205.05198): unfused attention and loss, an
# unsharded optimizer, and blocking pipeline sends, scattered over tp.
base: megatron
name: megatron-2022
tunes: none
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
matmul_speed: 1.01
elementwise_speed: 0.651
launch_cost: 57.4 us
pass_overhead: 295 us
step_overhead: 11.1 ms
host_jitter: 2.42 ms
overlap_slowdown: 0.408
nic_overlap_share: 0.705
allocator_slack: 0.0415
allocator_spare_blocks: 0.183
allocator_tp_buffers: 2.61
runtime_memory: 0.592 GiB
range.runs: [A100 SXM 80 GB = 0.086]
range.kinds: [experts = 0.259, hybrid = 0.711, lora = 0.159]
range.memory: 0.126
