# PyTorch with FSDP, in eager mode: everything sharded, the next layer prefetched, gradients reduced
# in the weights' type, and no padding of the vocabulary. Its costs are taken as megatron's.
base: megatron
name: fsdp
fusion: false
fp32_gradient_copy: false
vocab_multiple: 1
defaults: {zero: 3, sequence_parallel: false, grad_precision: weights}
