# Huawei's MindSpeed-LLM: Megatron on Ascend. Its `tp_overlap` is MC2, which fuses a collective with its matmul.
base: megatron
name: mindspeed
fused_kernels: [norm, rope]
loss: unfused
launch_rules: none

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 1.01
elementwise_speed: 0.573
routing_speed: 0.682
routed_row_cost: 2.53e+04
grouped_speed: 0.39
flash_speed: 0.919
sp_attention_speed: 0.781
launch_cost: 56.1 us
batched_launch_cost: 32.4 us
pass_overhead: 252 us
step_overhead: 11.2 ms
host_jitter: 2 ms
overlap_slowdown: 0.337
nic_overlap_share: 0.599
allocator_slack: 0.00975
allocator_spare_blocks: 0.272
allocator_tp_buffers: 2.62
runtime_memory: 0.752 GiB
range.runs: [Ascend 910B = 0.259]
range.kinds: [experts = 0.446, hybrid = 0.696, lora = 0.161]
range.memory: 0.387
