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
elementwise_speed: 0.548
triton_speed: 0.521
launch_cost: 45 us  # its default: no measurement moved it
pass_overhead: 304 us
step_overhead: 54.8 ms
overlap_slowdown: 0.325
allocator_slack: 0.03  # its default: no measurement moved it
allocator_spare_blocks: 0.3  # its default: no measurement moved it
allocator_tp_buffers: 4  # its default: no measurement moved it
runtime_memory: 2 GiB  # its default: no measurement moved it
range.runs: [A100 SXM 40 GB = 0.129, A100 SXM 80 GB = 0.121, H100 SXM = 0.098]
range.memory: 0.209
