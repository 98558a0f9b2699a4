# Megatron Core with Transformer Engine, as NeMo runs it. Other profiles start from this one.
name: megatron
attention: flash
flash_version: latest
dp_overlap: true
tp_overlap: false
tp_hiding: {with: all, without: backward}
sp_overlap: true
pp_scatter: false
balance: time
prefetch_layers: 1
fusion: true
fused_kernels: [norm, rope, router, permute]
loss: fused-fp32
gradient_accumulation: fused
# Megatron-LM d98e8a6: distrib_optimizer.py:2792; clip_grads.py; training.py:2189 and 2512.
fp32_gradient_copy: true
keeps_gradient_copy: false
gradient_clipping: true
bucketing: by-size
# The default of Megatron-LM's --make-vocab-size-divisible-by.
vocab_multiple: 128
# megatron_fsdp.py:439.
fsdp_queue: 1e9
# The mean from launch to launch in four traces of training on H100s (KellerJordan/modded-nanogpt f411b3d).
launch_cost: 56 us
collective_library: nccl
peak_rates: false
defaults: {zero: 1, sequence_parallel: true, grad_precision: auto, fp8_recipe: delayed}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.98
elementwise_speed: 0.701
routing_speed: 0.692
routed_row_cost: 1.17e+04
scan_speed: 0.336
grouped_speed: 0.94
flash_speed: 0.989
triton_speed: 0.581
batched_launch_cost: 25.3 us
pass_overhead: 260 us
step_overhead: 21.1 ms
overlap_slowdown: 0.322
allocator_slack: 0.0319
allocator_spare_blocks: 0.444
allocator_tp_buffers: 4.61
runtime_memory: 1.48 GiB
range.runs: [B200 = 0.267, GB200 = 0.437, GB300 = 0.504, H100 SXM = 0.125, H200 = 0.136]
range.kinds: [experts = 0.205, hybrid = 0.169, lora = 0.257]
range.device: 0.207
range.none: 0.298
range.shared: 0.097
range.memory: 0.322
