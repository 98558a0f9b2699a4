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
matmul_speed: 1.02
elementwise_speed: 0.649
launch_cost: 57.4 us
pass_overhead: 303 us
step_overhead: 11 ms
host_jitter: 2.27 ms
overlap_slowdown: 0.415
nic_overlap_share: 0.696
allocator_slack: 0.0384
allocator_spare_blocks: 0.218
allocator_tp_buffers: 2.36
runtime_memory: 0.629 GiB
range.runs: [A100 SXM 80 GB = 0.087]
range.kinds: [experts = 0.252, hybrid = 0.717, lora = 0.151]
range.memory: 0.126
