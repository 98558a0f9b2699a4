# Hugging Face's Trainer with FSDP: eager kernels around FlashAttention-2, and a loss on fp32 logits.
base: fsdp
name: transformers
tunes: [compile, zero_group]
launch_rules: transformers
flash_version: sdpa
loss: eager
# The Trainer's checkpoints were reentrant until transformers 5.
recomputes_unread: true
expert_matmul: sequential

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.97
elementwise_speed: 0.55
flash_speed: 0.964
launch_cost: 54.2 us
pass_overhead: 247 us
step_overhead: 11.5 ms
host_jitter: 2.66 ms
overlap_slowdown: 0.432
allocator_slack: 0.00427
allocator_spare_blocks: 0.151
allocator_tp_buffers: 1.56
runtime_memory: 5.02 GiB
range.runs: [A100 SXM 80 GB = 0.221]
range.kinds: [experts = 0.252, hybrid = 0.717, lora = 0.176]
range.memory: 0.147
