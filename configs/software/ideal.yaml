# Peak rates, full link rates and no overheads: for checks by hand. The cluster's latencies still
# apply, and nothing is sharded or overlapped unless the config or its schedule asks for it.
name: ideal
attention: flash
dp_overlap: false
tp_overlap: false
sp_overlap: false
prefetch_layers: 1
fusion: true
fp32_gradient_copy: false
vocab_multiple: 128
peak_rates: true
launch_cost: 0 us
collective_overhead: 0 us
overlap_slowdown: 0
allocator_slack: 0
runtime_memory: 0 B
defaults: {zero: 0, sequence_parallel: false, grad_precision: fp32}
