# Megatron Core on ROCm, as AMD's Primus runs it.
base: megatron
name: megatron-rocm
launch_rules: megatron-rocm

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.992
elementwise_speed: 0.703
routing_speed: 0.351
routed_row_cost: 1.01e+04
grouped_speed: 1  # on its bound
flash_speed: 1  # no measurement moved it
launch_cost: 57.1 us
batched_launch_cost: 39.4 us
pass_overhead: 246 us
step_overhead: 11.1 ms
host_jitter: 1.9 ms
overlap_slowdown: 0.57
nic_overlap_share: 1  # on its bound
allocator_slack: 0.129
allocator_spare_blocks: 0.241
allocator_tp_buffers: 2.62
runtime_memory: 0.928 GiB
range.runs: [MI300X = 0.221, MI325X = 0.113, MI355X = 0.221]
range.kinds: [experts = 0.272, hybrid = 0.696, lora = 0.183]
range.memory: 0.548
