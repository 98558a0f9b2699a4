# NVIDIA's NeMo Automodel: FSDP2 around Transformer Engine's attention and norms, with DeepEP.
base: fsdp
name: automodel
tunes: [zero_group]
launch_rules: automodel
flash_version: latest
fusion: true
fused_kernels: [norm, rope, permute]
dispatcher: deepep

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.942
elementwise_speed: 1.1  # on its bound
routing_speed: 1.4
routed_row_cost: 5.41e+03
scan_speed: 1.24
grouped_speed: 1  # on its bound
flash_speed: 0.923
launch_cost: 52.4 us
batched_launch_cost: 29.8 us
pass_overhead: 246 us
step_overhead: 11.5 ms
host_jitter: 2.57 ms
overlap_slowdown: 0.389
nic_overlap_share: 0.348
allocator_slack: 0.00561
allocator_spare_blocks: 0.485
allocator_tp_buffers: 1.56
runtime_memory: 2.83 GiB
range.runs: [H100 SXM = 0.290]
range.kinds: [experts = 0.290, hybrid = 0.290, lora = 0.176]
range.memory: 0.393
