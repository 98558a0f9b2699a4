# The Megatron-LM of 2021 on DeepSpeed's pipeline engine and ZeRO. Autograd adds up its gradients,
# and backward waits for each tp collective.
base: megatron-2022
name: megatron-deepspeed
tp_hiding: {without: none}
gradient_accumulation: separate
# DeepSpeed frees it after the update (runtime/fp16/fused_optimizer.py).
keeps_gradient_copy: false
# Its ZeRO all-reduces the gradients (runtime/zero/stage_1_and_2.py:1443).
scatters_gradients: false
defaults: {zero: 1}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 1.07
elementwise_speed: 0.676
flash_speed: 0.991
launch_cost: 57.1 us
pass_overhead: 322 us
step_overhead: 36.8 ms
overlap_slowdown: 0.325
allocator_slack: 0.403
allocator_spare_blocks: 0.245
allocator_tp_buffers: 6.89
runtime_memory: 1.16 GiB
range.runs: [A100 SXM 80 GB = 0.197, Gaudi 2 = 0.168, MI250X GCD = 0.158]
range.kinds: [experts = 0.266, hybrid = 0.771, lora = 0.251]
range.memory: 0.517
