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
matmul_speed: 1.01
elementwise_speed: 0.732
flash_speed: 0.993
launch_cost: 56.2 us
pass_overhead: 242 us
step_overhead: 28.2 ms
overlap_slowdown: 0.316
allocator_slack: 0.224
allocator_spare_blocks: 0.331
allocator_tp_buffers: 4.61
runtime_memory: 1.2 GiB
range.runs: [A100 SXM 80 GB = 0.184, Gaudi 2 = 0.165, MI250X GCD = 0.161]
range.kinds: [experts = 0.259, hybrid = 0.557, lora = 0.184]
range.memory: 0.322
