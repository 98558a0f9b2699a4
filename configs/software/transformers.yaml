# Hugging Face's Trainer with FSDP: eager kernels around FlashAttention-2, and a loss on fp32 logits.
base: fsdp
name: transformers
flash_version: sdpa
loss: eager
# The Trainer's checkpoints were reentrant until transformers 5.
recomputes_unread: true
expert_matmul: sequential

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.944
elementwise_speed: 0.749
flash_speed: 0.98
launch_cost: 55.4 us
pass_overhead: 262 us
step_overhead: 53 ms
overlap_slowdown: 0.279
allocator_slack: 0.0184
allocator_spare_blocks: 0.267
allocator_tp_buffers: 2.61
runtime_memory: 4.41 GiB
range.runs: [A100 SXM 80 GB = 0.207]
range.kinds: [experts = 0.259, hybrid = 0.557, lora = 0.171]
range.memory: 0.147
