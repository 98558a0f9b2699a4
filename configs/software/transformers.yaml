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
matmul_speed: 0.963
elementwise_speed: 0.55
flash_speed: 0.964
launch_cost: 54.2 us
pass_overhead: 247 us
step_overhead: 11.6 ms
host_jitter: 2.78 ms
overlap_slowdown: 0.424
allocator_slack: 0.00441
allocator_spare_blocks: 0.159
allocator_tp_buffers: 1.64
runtime_memory: 4.97 GiB
range.runs: [A100 SXM 80 GB = 0.218]
range.kinds: [experts = 0.259, hybrid = 0.711, lora = 0.179]
range.memory: 0.147
