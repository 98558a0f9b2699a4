# Megatron-LM of 2021 and 2022 (arXiv:2104.04473, 2205.05198): unfused attention, an unsharded
# optimizer, and nothing overlapped. Its costs are taken as megatron's.
base: megatron
name: megatron-2022
attention: unfused
dp_overlap: false
sp_overlap: false
pp_overlap: false
defaults: {zero: 0, sequence_parallel: false, grad_precision: weights}
