# PyTorch's torchtitan: FSDP2 with fp32 reductions, PyTorch's own attention, and, with `tp_overlap`, async TP.
base: fsdp
name: torchtitan
flash_version: sdpa
loss: eager
defaults: {grad_precision: fp32}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.994
elementwise_speed: 1.1  # on its bound
flash_speed: 0.857
sp_attention_speed: 0.748
launch_cost: 54.2 us
pass_overhead: 249 us
step_overhead: 11.7 ms
host_jitter: 2.45 ms
overlap_slowdown: 0.805
nic_overlap_share: 1  # on its bound
allocator_slack: 0.00528
allocator_spare_blocks: 2.26
allocator_tp_buffers: 1.03
runtime_memory: 1.98 GiB
range.runs: [H100 SXM = 0.263, MI300X = 0.263]
range.kinds: [experts = 0.244, hybrid = 0.696, lora = 0.161]
range.memory: 0.649
