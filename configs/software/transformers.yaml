# Hugging Face's Trainer with FSDP: eager kernels around FlashAttention-2, and a loss on fp32 logits.
base: fsdp
name: transformers
flash_version: sdpa
loss: fused-fp32
expert_matmul: sequential

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 1.03
elementwise_speed: 0.562
flash_speed: 0.968
launch_cost: 55.5 us
pass_overhead: 263 us
step_overhead: 112 ms
overlap_slowdown: 0.178
allocator_slack: 0.0483
allocator_spare_blocks: 1.65
allocator_tp_buffers: 17
runtime_memory: 4.66 GiB
range.runs: [A100 SXM 80 GB = 0.236]
range.kinds: [experts = 0.266, hybrid = 0.771, lora = 0.195]
range.memory: 0.321
