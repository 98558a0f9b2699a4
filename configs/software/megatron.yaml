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
matmul_speed: 0.987
elementwise_speed: 0.849
routing_speed: 0.717
routed_row_cost: 1.68e+04
scan_speed: 0.293
grouped_speed: 0.877
flash_speed: 0.981
triton_speed: 0.573
batched_launch_cost: 30.3 us
pass_overhead: 242 us
step_overhead: 10.9 ms
host_jitter: 2.05 ms
overlap_slowdown: 0.458
nic_overlap_share: 0.638
allocator_slack: 0.00972
allocator_spare_blocks: 0.273
allocator_tp_buffers: 2.63
runtime_memory: 0.75 GiB
range.runs: [B200 = 0.274, GB200 = 0.265, GB300 = 0.333, H100 SXM = 0.136, H200 = 0.179]
range.kinds: [experts = 0.210, hybrid = 0.222, lora = 0.215]
range.device: 0.218
range.none: 0.288
range.shared: 0.068
range.memory: 0.042
range.memory_of_experts: 0.356
