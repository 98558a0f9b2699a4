# NVIDIA's NeMo Automodel: FSDP2 around Transformer Engine's attention and norms, with DeepEP.
base: fsdp
name: automodel
tunes: [zero_group]
launch_rules: none
flash_version: latest
fusion: true
fused_kernels: [norm, rope, permute]
dispatcher: deepep

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.939
elementwise_speed: 1.1  # on its bound
routing_speed: 1.45
routed_row_cost: 4.97e+03
scan_speed: 1.14
grouped_speed: 1  # on its bound
flash_speed: 0.909
launch_cost: 52.5 us
batched_launch_cost: 30.3 us
pass_overhead: 247 us
step_overhead: 11.6 ms
host_jitter: 2.69 ms
overlap_slowdown: 0.379
nic_overlap_share: 0.367
allocator_slack: 0.00616
allocator_spare_blocks: 0.461
allocator_tp_buffers: 1.64
runtime_memory: 1.98 GiB
range.runs: [H100 SXM = 0.282]
range.kinds: [experts = 0.282, hybrid = 0.282, lora = 0.179]
range.memory: 0.387
