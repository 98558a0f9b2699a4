# Huawei's MindSpeed-LLM: Megatron on Ascend. Its `tp_overlap` is MC2, which fuses a collective with its matmul.
base: megatron
name: mindspeed
tunes: [tp_overlap, sp_style]
fused_kernels: [norm, rope]
loss: unfused
launch_rules: none

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.991
elementwise_speed: 0.573
routing_speed: 0.611
routed_row_cost: 2.15e+04
grouped_speed: 0.393
flash_speed: 0.921
sp_attention_speed: 0.776
launch_cost: 56.1 us
batched_launch_cost: 30.3 us
pass_overhead: 249 us
step_overhead: 11 ms
host_jitter: 2.17 ms
overlap_slowdown: 0.326
nic_overlap_share: 0.642
allocator_slack: 0.00975
allocator_spare_blocks: 0.272
allocator_tp_buffers: 2.62
runtime_memory: 0.752 GiB
range.runs: [Ascend 910B = 0.258]
range.kinds: [experts = 0.459, hybrid = 0.711, lora = 0.159]
range.memory: 0.387
