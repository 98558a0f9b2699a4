# Hugging Face's nanotron of early 2025: eager kernels around FlashAttention-2, 16-bit gradients
# added to fp32 sums after each micro-batch, and blocking pipeline sends.
base: megatron
name: nanotron
tunes: none
flash_version: 2
dp_overlap: false
tp_hiding: {with: backward, without: none}
pp_overlap: false
balance: weights
fusion: false
fused_kernels: [norm, rope]
fsdp_queue: 0
loss: unfused
gradient_accumulation: buffered
bucketing: by-layer
vocab_multiple: 1
launch_rules: none
defaults: {zero: 0, sequence_parallel: true, grad_precision: fp32}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.922
elementwise_speed: 0.579
flash_speed: 0.863
launch_cost: 73.2 us
pass_overhead: 184 us
step_overhead: 10.8 ms
host_jitter: 2.02 ms
overlap_slowdown: 0.526
allocator_slack: 0.0375
allocator_spare_blocks: 0.414
allocator_tp_buffers: 63.1
runtime_memory: 0.809 GiB
range.runs: [H100 SXM = 0.179]
range.kinds: [experts = 0.259, hybrid = 0.711, lora = 0.159]
range.memory: 0.387
