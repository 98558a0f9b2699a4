# Hugging Face's nanotron of early 2025: eager kernels around FlashAttention-2, 16-bit gradients
# added to fp32 sums after each micro-batch, and blocking pipeline sends.
base: megatron
name: nanotron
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
matmul_speed: 0.95
elementwise_speed: 0.468
flash_speed: 0.941
launch_cost: 72.6 us
pass_overhead: 247 us
step_overhead: 9.84 ms
overlap_slowdown: 0.301
allocator_slack: 0.0548
allocator_spare_blocks: 0.362
allocator_tp_buffers: 58.6
runtime_memory: 2.12 GiB
range.runs: [H100 SXM = 0.122]
range.memory: 0.140
