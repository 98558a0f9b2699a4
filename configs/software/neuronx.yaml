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
matmul_speed: 1.02
elementwise_speed: 1.01
flash_speed: 0.995
step_overhead: 17.8 ms
overlap_slowdown: 0.393
allocator_slack: 0.0261
allocator_spare_blocks: 0.302
allocator_tp_buffers: 6.94
runtime_memory: 1.51 GiB
range.runs: [Trainium NeuronCore = 0.347]
range.kinds: [experts = 0.266, hybrid = 0.771, lora = 0.251]
range.memory: 0.517
