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
matmul_speed: 0.985
elementwise_speed: 1.1  # on its bound
flash_speed: 1  # no measurement moved it
step_overhead: 10.7 ms
host_jitter: 1.95 ms
overlap_slowdown: 0.464
nic_overlap_share: 0.63
allocator_slack: 0.00839
allocator_spare_blocks: 0.325
allocator_tp_buffers: 2.33
runtime_memory: 0.796 GiB
range.runs: [Trainium NeuronCore = 0.257]
range.kinds: [experts = 0.252, hybrid = 0.717, lora = 0.151]
range.memory: 0.393
