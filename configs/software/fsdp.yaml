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
launch_rules: torchtitan
defaults: {zero: 3, sequence_parallel: true, grad_precision: weights, fp8_recipe: tensorwise}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.95
elementwise_speed: 0.787
routing_speed: 1.16
routed_row_cost: 1.05e+04
scan_speed: 0.594
grouped_speed: 0.926
sp_attention_speed: 0.865
triton_speed: 0.507
launch_cost: 54.2 us
batched_launch_cost: 32.4 us
pass_overhead: 249 us
step_overhead: 11.8 ms
host_jitter: 2.55 ms
overlap_slowdown: 0.439
nic_overlap_share: 0.363
allocator_slack: 0.00614
allocator_spare_blocks: 0.461
allocator_tp_buffers: 1.64
runtime_memory: 1.97 GiB
range.runs: [A100 SXM 40 GB = 0.152, A100 SXM 80 GB = 0.179, H100 SXM = 0.140]
range.kinds: [experts = 0.244, hybrid = 0.696, lora = 0.161]
range.memory: 0.387
