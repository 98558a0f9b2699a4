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
matmul_speed: 0.943
elementwise_speed: 0.541
flash_speed: 0.919
launch_cost: 69.4 us
pass_overhead: 249 us
step_overhead: 22.5 ms
overlap_slowdown: 0.336
allocator_slack: 0.0539
allocator_spare_blocks: 0.487
allocator_tp_buffers: 57.1
runtime_memory: 1.75 GiB
range.runs: [H100 SXM = 0.147]
range.kinds: [experts = 0.259, hybrid = 0.557, lora = 0.184]
range.memory: 0.274
