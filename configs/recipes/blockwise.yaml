# Transformer Engine's Float8BlockScaling, as in DeepSeek-V3: an fp32 scale for 128 values, and for
# 128 x 128 in weights.
name: blockwise
type: fp8
token_multiple: 16
activations: {block: 128, scale_bits: 32}
weights: {block: 16384, scale_bits: 32}
gradients: {block: 128, scale_bits: 32}
