# Megatron Core with Transformer Engine, as NeMo runs it. Other profiles start from this one.
name: megatron
tunes: [tp_overlap, ep_overlap, shared_expert_overlap, hybridep, deepep, fused_experts, cuda_graphs, zero_group, sp_style,
  stage_layout, recompute_modules, offload_modules]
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
# The steps of Transformer Engine's ring are simulated one by one.
sp_attention_speed: 1
collective_library: nccl
peak_rates: false
defaults: {zero: 1, sequence_parallel: true, grad_precision: auto, fp8_recipe: delayed}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.995
elementwise_speed: 0.859
routing_speed: 0.75
routed_row_cost: 1.82e+04
scan_speed: 0.297
grouped_speed: 0.863
flash_speed: 0.983
triton_speed: 0.574
batched_launch_cost: 29.8 us
pass_overhead: 241 us
step_overhead: 10.7 ms
host_jitter: 1.93 ms
overlap_slowdown: 0.464
nic_overlap_share: 0.63
allocator_slack: 0.00843
allocator_spare_blocks: 0.324
allocator_tp_buffers: 2.31
runtime_memory: 0.796 GiB
range.runs: [B200 = 0.274, GB200 = 0.264, GB300 = 0.330, H100 SXM = 0.137, H200 = 0.176]
range.kinds: [experts = 0.212, hybrid = 0.228, lora = 0.206]
range.device: 0.221
range.none: 0.284
range.shared: 0.050
range.memory: 0.042
range.memory_of_experts: 0.351
