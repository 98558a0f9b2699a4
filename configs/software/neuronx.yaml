# AWS's NeuronX Distributed: Megatron's parallelism on PyTorch/XLA, where collectives and compute take turns.
base: megatron
name: neuronx
tunes: none
compiles_step: true
collective_library: xla
dp_overlap: false
pp_overlap: false
tp_hiding: {without: none}
gradient_accumulation: separate
precision_aware_optimizer: false
launch_rules: none
defaults: {grad_precision: weights}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
matmul_speed: 0.978
elementwise_speed: 1.1  # on its bound
flash_speed: 0.998
step_overhead: 10.9 ms
host_jitter: 2.07 ms
overlap_slowdown: 0.458
nic_overlap_share: 0.638
allocator_slack: 0.00975
allocator_spare_blocks: 0.272
allocator_tp_buffers: 2.62
runtime_memory: 0.752 GiB
range.runs: [Trainium NeuronCore = 0.256]
range.kinds: [experts = 0.259, hybrid = 0.711, lora = 0.159]
range.memory: 0.387
