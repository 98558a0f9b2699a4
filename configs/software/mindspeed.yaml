# Huawei's MindSpeed-LLM: Megatron on Ascend. Its `tp_overlap` is MC2, which fuses a collective with its matmul.
base: megatron
name: mindspeed
fused_kernels: [norm, rope]
launch_rules: none

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 1.03
elementwise_speed: 0.57
routing_speed: 0.213
grouped_speed: 0.397
flash_speed: 0.892
launch_cost: 56.2 us
batched_launch_cost: 27 us
pass_overhead: 265 us
step_overhead: 24 ms
overlap_slowdown: 0.237
allocator_slack: 0.0209
allocator_spare_blocks: 0.274
allocator_tp_buffers: 6.94
runtime_memory: 1.41 GiB
range.runs: [Ascend 910B = 0.257]
range.kinds: [experts = 0.549, hybrid = 0.771, lora = 0.251]
range.memory: 0.517
