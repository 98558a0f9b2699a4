# Megatron Core with Transformer Engine, as NeMo runs it. Its costs are published figures, not a fit
# to training runs.
name: megatron
attention: flash
dp_overlap: true
tp_overlap: false
sp_overlap: true
prefetch_layers: 1
fusion: true
# Megatron-LM's distributed optimizer documents 20 bytes a parameter with 16-bit gradients.
fp32_gradient_copy: true
# The default of Megatron-LM's --make-vocab-size-divisible-by.
vocab_multiple: 128
peak_rates: false
# The middle of the 5 to 25 us that PyTorch takes to dispatch an operator, by "From PyTorch op to
# kernel launch" (jiahuanglin.xyz).
launch_cost: 15 us
# Fitted to published nccl-tests sweeps. NCCL's own base latency for a ring is 6.6 to 14 us.
collective_overhead: 8.16 us
# NCCL takes 16 SMs on a node with 8 NICs (NVIDIA/nccl, issue 689), of the H100's 132.
overlap_slowdown: 0.12
# No source gives the slack by itself. The runtime's figure below is a margin that allows for it.
allocator_slack: 0
# ai-dynamo/aiconfigurator, h100_sxm.yaml: 3584 MiB for the runtime and as margin, 392 MiB for NCCL.
runtime_memory: 3976 MiB
defaults: {zero: 1, sequence_parallel: true, grad_precision: fp32}
