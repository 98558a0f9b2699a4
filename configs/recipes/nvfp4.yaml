# Transformer Engine's NVFP4BlockScaling: an fp8 scale for every 16 values, and an fp32 scale from the
# whole tensor's maximum. The Hadamard transform is part of those two passes.
name: nvfp4
type: fp4
finds_maximum: true
token_multiple: 128
hardware_scales: true
activations: {block: 16, scale_bits: 8}
weights: {block: 16, scale_bits: 8}
gradients: {block: 16, scale_bits: 8}
