# Megatron Core on ROCm, as AMD's Primus runs it.
base: megatron
name: megatron-rocm

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.988
elementwise_speed: 0.756
routing_speed: 0.175
grouped_speed: 0.889
flash_speed: 0.982
launch_cost: 56.6 us
batched_launch_cost: 27 us
pass_overhead: 261 us
step_overhead: 14.5 ms
overlap_slowdown: 0.9  # on its bound
allocator_slack: 0.0751
allocator_spare_blocks: 0.866
allocator_tp_buffers: 6.94
runtime_memory: 1.83 GiB
range.runs: [MI300X = 0.236, MI325X = 0.181, MI355X = 0.236]
range.kinds: [experts = 0.184, hybrid = 0.771, lora = 0.174]
range.memory: 0.519
