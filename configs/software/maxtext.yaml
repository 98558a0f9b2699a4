# Google's MaxText: JAX, with the whole step compiled by XLA, and fp32 weights that are sharded over all devices.
base: megatron
name: maxtext
compiles_step: true
collective_library: xla
# Collective matmuls.
tp_hiding: {with: all, without: all}
loss: fused
recomputes_unread: false
fsdp: xla
fsdp_queue: 0
fp32_gradient_copy: false
bucketing: by-layer
vocab_multiple: 1
packed_adapters: false
precision_aware_optimizer: false
cpu_update: false
launch_rules: none
defaults: {zero: 3, sequence_parallel: true, grad_precision: weights, fp8_recipe: tensorwise}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.987
elementwise_speed: 0.579
routing_speed: 0.41
routed_row_cost: 1.68e+04
grouped_speed: 0.791
flash_speed: 1  # no measurement moved it
step_overhead: 21.5 ms
overlap_slowdown: 0.379
allocator_slack: 0.0211
allocator_spare_blocks: 0.279
allocator_tp_buffers: 2.21
runtime_memory: 0.991 GiB
range.runs: [H100 SXM = 0.207, TPU v4 = 0.207, TPU v5e = 0.253, TPU v5p = 0.169, TPU v6e = 0.154, TPU v7 = 0.343]
range.kinds: [experts = 0.405, hybrid = 0.557, lora = 0.184]
range.memory: 0.322
