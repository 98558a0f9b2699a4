# NVIDIA's NeMo Automodel: FSDP2 around Transformer Engine's attention and norms, with DeepEP.
base: fsdp
name: automodel
launch_rules: none
flash_version: latest
fusion: true
fused_kernels: [norm, rope, permute]
dispatcher: deepep

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.953
elementwise_speed: 1.1  # on its bound
routing_speed: 1.67
routed_row_cost: 5.84e+03
scan_speed: 1.21
grouped_speed: 1  # on its bound
flash_speed: 0.903
launch_cost: 52.4 us
batched_launch_cost: 32.4 us
pass_overhead: 249 us
step_overhead: 11.8 ms
host_jitter: 2.5 ms
overlap_slowdown: 0.392
nic_overlap_share: 0.364
allocator_slack: 0.00616
allocator_spare_blocks: 0.461
allocator_tp_buffers: 1.64
runtime_memory: 1.98 GiB
range.runs: [H100 SXM = 0.291]
range.kinds: [experts = 0.291, hybrid = 0.291, lora = 0.183]
range.memory: 0.387
