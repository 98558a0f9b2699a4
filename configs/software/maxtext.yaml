# Google's MaxText: JAX, with the whole step compiled by XLA, and fp32 weights that are sharded over all devices.
base: megatron
name: maxtext
compiles_step: true
collective_library: xla
# Collective matmuls.
tp_hiding: {with: all, without: all}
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
matmul_speed: 1.09
elementwise_speed: 0.545
routing_speed: 0.185
grouped_speed: 0.74
flash_speed: 1  # no measurement moved it
step_overhead: 34 ms
overlap_slowdown: 0.531
allocator_slack: 0.00716
allocator_spare_blocks: 0.0191
allocator_tp_buffers: 2.13
runtime_memory: 0.806 GiB
range.runs: [H100 SXM = 0.236, TPU v4 = 0.236, TPU v5e = 0.275, TPU v5p = 0.260, TPU v6e = 0.189, TPU v7 = 0.423]
range.kinds: [experts = 0.298, hybrid = 0.771, lora = 0.251]
range.memory: 0.517
