# NVIDIA's NeMo Automodel: FSDP2 around Transformer Engine's attention and norms, with DeepEP.
base: fsdp
name: automodel
flash_version: latest
fusion: true
fused_kernels: [norm, rope, permute]
dispatcher: deepep

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 1.02
elementwise_speed: 1.09
routing_speed: 1.12
scan_speed: 1.06
grouped_speed: 1  # on its bound
flash_speed: 0.993
launch_cost: 54.9 us
batched_launch_cost: 27 us
pass_overhead: 262 us
step_overhead: 74.7 ms
overlap_slowdown: 0.159
allocator_slack: 0.0319
allocator_spare_blocks: 0.844
allocator_tp_buffers: 17
runtime_memory: 2.54 GiB
range.runs: [H100 SXM = 0.263]
range.kinds: [experts = 0.263, hybrid = 0.263, lora = 0.210]
range.memory: 0.517
