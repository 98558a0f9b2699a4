# Google's MaxText: JAX, with the whole step compiled by XLA, and fp32 weights that are sharded over all devices.
base: megatron
name: maxtext
tunes: [chunked_loss, zero_group, sp_style, saved_tensors, offloaded_tensors]
compiles_step: true
collective_library: xla
# Collective matmuls.
tp_overlap: true
tp_hiding: {with: all, without: none}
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
launch_rules: maxtext
# XLA places every tensor when it compiles. A TPU's `memory` leaves out most of its runtime, and the rest is assumed.
allocator_slack: 0
allocator_spare_blocks: 0
allocator_tp_buffers: 0
runtime_memory: 0.25 GiB
defaults: {zero: 3, sequence_parallel: true, grad_precision: weights, fp8_recipe: tensorwise}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.972
elementwise_speed: 0.676
routing_speed: 0.583
routed_row_cost: 1.19e+05
grouped_speed: 0.946
flash_speed: 0.939
sp_attention_speed: 1  # no measurement moved it
step_overhead: 10.9 ms
host_jitter: 2.15 ms
overlap_slowdown: 0.478
nic_overlap_share: 0.845
range.runs: [H100 SXM = 0.221, TPU v4 = 0.221, TPU v5e = 0.247, TPU v5p = 0.169, TPU v6e = 0.117, TPU v7 = 0.262]
range.kinds: [experts = 0.441, hybrid = 0.717, lora = 0.151]
range.memory: 0.393
