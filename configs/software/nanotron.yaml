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
matmul_speed: 0.927
elementwise_speed: 0.576
flash_speed: 0.863
launch_cost: 73.2 us
pass_overhead: 185 us
step_overhead: 10.7 ms
host_jitter: 1.9 ms
overlap_slowdown: 0.53
allocator_slack: 0.0319
allocator_spare_blocks: 0.515
allocator_tp_buffers: 63.5
runtime_memory: 0.87 GiB
range.runs: [H100 SXM = 0.176]
range.kinds: [experts = 0.252, hybrid = 0.717, lora = 0.151]
range.memory: 0.405
