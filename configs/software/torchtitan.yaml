# PyTorch's torchtitan: FSDP2 with fp32 reductions, PyTorch's own attention, and, with `tp_overlap`, async TP.
base: fsdp
name: torchtitan
tunes: [compile, tp_overlap, deepep, chunked_loss, zero_group, sp_style, reshard_after_forward, per-op]
flash_version: sdpa
loss: eager
defaults: {grad_precision: fp32}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.982
elementwise_speed: 1.1  # on its bound
flash_speed: 0.851
sp_attention_speed: 0.755
launch_cost: 54.2 us
pass_overhead: 246 us
step_overhead: 11.4 ms
host_jitter: 2.56 ms
overlap_slowdown: 0.801
nic_overlap_share: 1  # on its bound
allocator_slack: 0.00517
allocator_spare_blocks: 2.28
allocator_tp_buffers: 1.01
runtime_memory: 5.7 GiB
range.runs: [H100 SXM = 0.268, MI300X = 0.256]
range.kinds: [experts = 0.252, hybrid = 0.717, lora = 0.151]
range.memory: 0.555
