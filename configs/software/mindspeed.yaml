# Huawei's MindSpeed-LLM: Megatron on Ascend. Its `tp_overlap` is MC2, which fuses a collective with its matmul.
base: megatron
name: mindspeed
tunes: [tp_overlap, sp_style]
fused_kernels: [norm, rope]
loss: unfused
launch_rules: none

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 1  # no measurement moved it
elementwise_speed: 0.574
routing_speed: 0.645
routed_row_cost: 2.36e+04
grouped_speed: 0.391
flash_speed: 0.922
sp_attention_speed: 0.777
launch_cost: 56.1 us
batched_launch_cost: 29.8 us
pass_overhead: 249 us
step_overhead: 10.9 ms
host_jitter: 2.04 ms
overlap_slowdown: 0.335
nic_overlap_share: 0.634
allocator_slack: 0.00839
allocator_spare_blocks: 0.325
allocator_tp_buffers: 2.33
runtime_memory: 0.796 GiB
range.runs: [Ascend 910B = 0.260]
range.kinds: [experts = 0.449, hybrid = 0.717, lora = 0.151]
range.memory: 0.393
