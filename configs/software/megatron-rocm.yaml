# Megatron Core on ROCm, as AMD's Primus runs it.
base: megatron
name: megatron-rocm
tunes: [ep_overlap, shared_expert_overlap, deepep, zero_group, sp_style, stage_layout, recompute_modules]
launch_rules: megatron-rocm
# The memory in use beyond the reserved: the least in three logs of MI325Xs (hisohara/ai-scripts 7b8b1ec), which show up to 45 GiB.
runtime_memory: 13 GiB

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 1  # no measurement moved it
elementwise_speed: 0.755
routing_speed: 0.34
routed_row_cost: 6.25e+03
grouped_speed: 0.753
flash_speed: 1  # no measurement moved it
launch_cost: 57.3 us
batched_launch_cost: 29.8 us
pass_overhead: 242 us
step_overhead: 10.6 ms
host_jitter: 1.87 ms
overlap_slowdown: 0.584
nic_overlap_share: 1  # on its bound
allocator_slack: 0.0224
allocator_spare_blocks: 0.897
allocator_tp_buffers: 2.33
range.runs: [MI300X = 0.221, MI325X = 0.112, MI355X = 0.221]
range.kinds: [experts = 0.241, hybrid = 0.717, lora = 0.176]
range.memory: 0.437
