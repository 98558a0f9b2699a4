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
# These hold nine in ten of such runs in data/frontier.csv, to which no cost is fitted.
range.kinds: [experts = 0.41, hybrid = 0.44, lora = 0.23]
defaults: {zero: 1, sequence_parallel: true, grad_precision: auto, fp8_recipe: delayed}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.996
elementwise_speed: 0.676
flash_speed: 0.903
batched_launch_cost: 6 us  # its default: no measurement moved it
pass_overhead: 273 us
step_overhead: 33 ms
overlap_slowdown: 0.184
allocator_slack: 0.0251
allocator_spare_blocks: 0.272
allocator_tp_buffers: 3.62
runtime_memory: 1.93 GiB
range.runs: [B200 = 0.152, GB200 = 0.176, H100 SXM = 0.136]
range.device: 0.152
range.none: 0.311
range.memory: 0.140
