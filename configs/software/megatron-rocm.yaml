# Megatron Core on ROCm, as AMD's Primus runs it.
base: megatron
name: megatron-rocm
tunes: [ep_overlap, shared_expert_overlap, deepep, zero_group, sp_style, stage_layout, recompute_modules]
launch_rules: megatron-rocm

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.975
elementwise_speed: 0.75
routing_speed: 0.32
routed_row_cost: 9.47e+03
grouped_speed: 0.983
flash_speed: 1  # no measurement moved it
launch_cost: 57.1 us
batched_launch_cost: 39.1 us
pass_overhead: 243 us
step_overhead: 10.9 ms
host_jitter: 2.06 ms
overlap_slowdown: 0.548
nic_overlap_share: 1  # on its bound
allocator_slack: 0.129
allocator_spare_blocks: 0.241
allocator_tp_buffers: 2.62
runtime_memory: 0.928 GiB
range.runs: [MI300X = 0.218, MI325X = 0.110, MI355X = 0.218]
range.kinds: [experts = 0.268, hybrid = 0.711, lora = 0.179]
range.memory: 0.548
