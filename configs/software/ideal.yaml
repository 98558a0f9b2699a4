# Peak rates, full link rates and no overheads: for checks by hand. The cluster's latencies still
# apply, and nothing is sharded or overlapped unless the config or its schedule asks for it.
name: ideal
tunes: none
attention: flash
dp_overlap: false
tp_overlap: false
tp_hiding: {with: all, without: none}
sp_overlap: false
prefetch_layers: 1
fusion: true
fused_kernels: [norm, rope, router, permute, experts]
fsdp_queue: 0
fp32_gradient_copy: false
keeps_gradient_copy: false
gradient_clipping: false
bucketing: by-layer
launch_rules: none
vocab_multiple: 128
collective_library: ideal
peak_rates: true
launch_cost: 0 us
batched_launch_cost: 0 us
pass_overhead: 0 us
step_overhead: 0 us
host_jitter: 0 us
overlap_slowdown: 0
allocator_slack: 0
allocator_spare_blocks: 0
allocator_tp_buffers: 0
runtime_memory: 0 B
defaults: {zero: 0, sequence_parallel: false, grad_precision: fp32}
