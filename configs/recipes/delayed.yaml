# Transformer Engine's DelayedScaling (common/recipe/__init__.py), which is Megatron's default for fp8.
# Each tensor has one scale, from the maxima of earlier steps. As on Hopper, whose fp8 matmuls take
# only one layout, every operand is written twice: plain and transposed.
name: delayed
type: fp8
activations: {copies: 2}
weights: {copies: 2}
gradients: {copies: 2}
