# Hugging Face's nanotron: fp32 gradient sums, blocking pipeline sends, and no padding of the
# vocabulary beyond tp. Its costs are taken as megatron's.
base: megatron
name: nanotron
dp_overlap: false
pp_overlap: false
vocab_multiple: 1
defaults: {zero: 0, sequence_parallel: true, grad_precision: fp32}
