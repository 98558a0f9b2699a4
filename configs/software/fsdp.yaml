# PyTorch with FSDP in eager mode: everything sharded, the next layer prefetched, and gradients reduced
# in the weights' type. As in torchtitan, tp comes with sequence parallelism.
base: megatron
name: fsdp
attention: flash
# FlashAttention-2, as in PyTorch's own attention.
flash_version: 2
flash_speed: 1
tp_hiding: {without: none}
fusion: false
fused_kernels: none
fsdp: fsdp2
fsdp_queue: 0
loss: fused
gradient_accumulation: separate
fp32_gradient_copy: false
bucketing: by-layer
vocab_multiple: 1
packed_adapters: false
precision_aware_optimizer: false
launch_rules: none
defaults: {zero: 3, sequence_parallel: true, grad_precision: weights, fp8_recipe: tensorwise}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 1.02
elementwise_speed: 0.793
routing_speed: 0.564
scan_speed: 0.59
grouped_speed: 0.912
triton_speed: 0.529
launch_cost: 55.5 us
batched_launch_cost: 27 us
pass_overhead: 262 us
step_overhead: 70.1 ms
overlap_slowdown: 0.181
allocator_slack: 0.032
allocator_spare_blocks: 0.843
allocator_tp_buffers: 17
runtime_memory: 2.53 GiB
range.runs: [A100 SXM 40 GB = 0.161, A100 SXM 80 GB = 0.148, H100 SXM = 0.124]
range.kinds: [experts = 0.266, hybrid = 0.771, lora = 0.251]
range.memory: 0.517
