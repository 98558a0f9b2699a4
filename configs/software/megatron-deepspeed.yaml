# The Megatron-LM of 2021 on DeepSpeed's pipeline engine and ZeRO. Autograd adds up its gradients, beside any fp32 sums,
# and backward waits for each tp collective.
base: megatron-2022
name: megatron-deepspeed
tp_hiding: {without: none}
gradient_accumulation: buffered
# DeepSpeed frees it after the update (runtime/fp16/fused_optimizer.py).
keeps_gradient_copy: false
# Its ZeRO all-reduces the gradients (runtime/zero/stage_1_and_2.py:1443).
scatters_gradients: false
defaults: {zero: 1}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 1.05
elementwise_speed: 0.689
flash_speed: 0.987
launch_cost: 57.3 us
pass_overhead: 292 us
step_overhead: 11.1 ms
host_jitter: 2.42 ms
overlap_slowdown: 0.415
nic_overlap_share: 0.696
allocator_slack: 0.176
allocator_spare_blocks: 0.147
allocator_tp_buffers: 2.38
runtime_memory: 0.498 GiB
range.runs: [A100 SXM 80 GB = 0.196, Gaudi 2 = 0.158, MI250X GCD = 0.176]
range.kinds: [experts = 0.252, hybrid = 0.717, lora = 0.151]
range.memory: 0.393
