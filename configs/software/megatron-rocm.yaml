# Megatron Core on ROCm, as AMD's Primus runs it.
base: megatron
name: megatron-rocm

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.967
elementwise_speed: 0.662
routing_speed: 0.522
routed_row_cost: 1.15e+04
grouped_speed: 0.897
flash_speed: 1  # no measurement moved it
launch_cost: 56.7 us
batched_launch_cost: 40.1 us
pass_overhead: 260 us
step_overhead: 19 ms
overlap_slowdown: 0.345
allocator_slack: 0.0631
allocator_spare_blocks: 0.91
allocator_tp_buffers: 4.61
runtime_memory: 1.78 GiB
range.runs: [MI300X = 0.207, MI325X = 0.115, MI355X = 0.207]
range.kinds: [experts = 0.255, hybrid = 0.557, lora = 0.158]
range.memory: 0.526
