# AWS's NeuronX Distributed: Megatron's parallelism on PyTorch/XLA, where collectives and compute take turns.
base: megatron
name: neuronx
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
matmul_speed: 0.975
elementwise_speed: 0.806
flash_speed: 0.992
step_overhead: 21.3 ms
overlap_slowdown: 0.322
allocator_slack: 0.0319
allocator_spare_blocks: 0.444
allocator_tp_buffers: 4.61
runtime_memory: 1.48 GiB
range.runs: [Trainium NeuronCore = 0.277]
range.kinds: [experts = 0.259, hybrid = 0.557, lora = 0.184]
range.memory: 0.322
