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
# The steps of Transformer Engine's ring are simulated one by one.
sp_attention_speed: 1
collective_library: nccl
peak_rates: false
defaults: {zero: 1, sequence_parallel: true, grad_precision: auto, fp8_recipe: delayed}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 1.01
elementwise_speed: 0.858
routing_speed: 0.804
routed_row_cost: 1.89e+04
scan_speed: 0.292
grouped_speed: 0.858
flash_speed: 0.979
triton_speed: 0.574
batched_launch_cost: 32.4 us
pass_overhead: 244 us
step_overhead: 11.1 ms
host_jitter: 1.88 ms
overlap_slowdown: 0.469
nic_overlap_share: 0.596
allocator_slack: 0.00972
allocator_spare_blocks: 0.273
allocator_tp_buffers: 2.63
runtime_memory: 0.75 GiB
range.runs: [B200 = 0.264, GB200 = 0.256, GB300 = 0.324, H100 SXM = 0.139, H200 = 0.183]
range.kinds: [experts = 0.226, hybrid = 0.229, lora = 0.215]
range.device: 0.221
range.none: 0.276
range.shared: 0.061
range.memory: 0.042
range.memory_of_experts: 0.356
