# Transformer Engine's DelayedScaling (common/recipe/__init__.py), which is Megatron's default for fp8.
# Each tensor has one scale, from the maxima of earlier steps.
name: delayed
type: fp8
token_multiple: 16
