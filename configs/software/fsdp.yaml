# PyTorch with FSDP in eager mode: everything sharded, the next layer prefetched, and gradients reduced
# in the weights' type. As in torchtitan, tp comes with sequence parallelism.
base: megatron
name: fsdp
tunes: [compile, zero_group, reshard_after_forward, per-op]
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
launch_rules: torchtitan
defaults: {zero: 3, sequence_parallel: true, grad_precision: weights, fp8_recipe: tensorwise}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.939
elementwise_speed: 0.783
routing_speed: 1.02
routed_row_cost: 9.92e+03
scan_speed: 0.608
grouped_speed: 0.929
sp_attention_speed: 0.869
triton_speed: 0.506
launch_cost: 54.2 us
batched_launch_cost: 29.8 us
pass_overhead: 247 us
step_overhead: 11.5 ms
host_jitter: 2.64 ms
overlap_slowdown: 0.437
nic_overlap_share: 0.347
allocator_slack: 0.00564
allocator_spare_blocks: 0.484
allocator_tp_buffers: 1.56
runtime_memory: 2.83 GiB
range.runs: [A100 SXM 40 GB = 0.149, A100 SXM 80 GB = 0.174, H100 SXM = 0.136]
range.kinds: [experts = 0.252, hybrid = 0.717, lora = 0.151]
range.memory: 0.393
