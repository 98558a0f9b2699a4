# Transformer Engine's Float8CurrentScaling. Each tensor has one scale, from its own maximum.
name: tensorwise
type: fp8
finds_maximum: true
token_multiple: 16
