# NVIDIA's NeMo Automodel: FSDP2 around Transformer Engine's attention and norms, with DeepEP.
base: fsdp
name: automodel
flash_version: latest
fusion: true
fused_kernels: [norm, rope, permute]
dispatcher: deepep

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.952
elementwise_speed: 1.1  # on its bound
routing_speed: 1.09
routed_row_cost: 5.61e+03
scan_speed: 0.704
grouped_speed: 1  # on its bound
flash_speed: 0.99
launch_cost: 54.7 us
batched_launch_cost: 25.3 us
pass_overhead: 261 us
step_overhead: 45.6 ms
overlap_slowdown: 0.273
allocator_slack: 0.0213
allocator_spare_blocks: 0.592
allocator_tp_buffers: 2.61
runtime_memory: 2.32 GiB
range.runs: [H100 SXM = 0.347]
range.kinds: [experts = 0.347, hybrid = 0.347, lora = 0.166]
range.memory: 0.322
