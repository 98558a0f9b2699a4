# Huawei's MindSpeed-LLM: Megatron on Ascend. Its `tp_overlap` is MC2, which fuses a collective with its matmul.
base: megatron
name: mindspeed
fused_kernels: [norm, rope]
loss: unfused
launch_rules: none

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.984
elementwise_speed: 0.57
routing_speed: 0.512
routed_row_cost: 1.55e+04
grouped_speed: 0.596
flash_speed: 0.932
launch_cost: 56.1 us
batched_launch_cost: 25.3 us
pass_overhead: 261 us
step_overhead: 25.1 ms
overlap_slowdown: 0.295
allocator_slack: 0.0238
allocator_spare_blocks: 0.37
allocator_tp_buffers: 4.61
runtime_memory: 1.28 GiB
range.runs: [Ascend 910B = 0.255]
range.kinds: [experts = 0.520, hybrid = 0.557, lora = 0.184]
range.memory: 0.322
