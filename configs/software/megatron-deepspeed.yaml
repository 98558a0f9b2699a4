# The Megatron-LM of 2021 on DeepSpeed's pipeline engine and ZeRO. Autograd adds up its gradients,
# and backward waits for each tp collective.
base: megatron-2022
name: megatron-deepspeed
tp_hiding: {without: none}
gradient_accumulation: separate
# DeepSpeed frees it after the update (runtime/fp16/fused_optimizer.py).
keeps_gradient_copy: false
defaults: {zero: 1}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 1.05
elementwise_speed: 0.671
launch_cost: 45 us  # its default: no measurement moved it
pass_overhead: 301 us
step_overhead: 10.9 ms
overlap_slowdown: 0.2  # its default: no measurement moved it
allocator_slack: 0.03  # its default: no measurement moved it
allocator_spare_blocks: 0.3  # its default: no measurement moved it
allocator_tp_buffers: 4  # its default: no measurement moved it
runtime_memory: 2 GiB  # its default: no measurement moved it
range.runs: [A100 SXM 80 GB = 0.177]
range.memory: 0.209
