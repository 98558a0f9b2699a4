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
# A checkpoint that is not reentrant stops early (torch/utils/checkpoint.py).
recomputes_unread: false
gradient_accumulation: separate
fp32_gradient_copy: false
bucketing: by-layer
vocab_multiple: 1
packed_adapters: false
precision_aware_optimizer: false
launch_rules: none
defaults: {zero: 3, sequence_parallel: true, grad_precision: weights, fp8_recipe: tensorwise}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.944
elementwise_speed: 0.88
routing_speed: 0.866
routed_row_cost: 8.12e+03
scan_speed: 0.486
grouped_speed: 0.969
triton_speed: 0.519
launch_cost: 55.4 us
batched_launch_cost: 25.3 us
pass_overhead: 261 us
step_overhead: 45.8 ms
overlap_slowdown: 0.279
allocator_slack: 0.0213
allocator_spare_blocks: 0.592
allocator_tp_buffers: 2.61
runtime_memory: 2.32 GiB
range.runs: [A100 SXM 40 GB = 0.176, A100 SXM 80 GB = 0.187, H100 SXM = 0.120]
range.kinds: [experts = 0.259, hybrid = 0.557, lora = 0.184]
range.memory: 0.322
