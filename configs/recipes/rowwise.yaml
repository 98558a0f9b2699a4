# torchao's rowwise float8. Each row has a scale, from its own maximum, and those are too few to count.
# The backward pass scales along other rows, so it casts the 16-bit weights and inputs again.
name: rowwise
type: fp8
finds_maximum: true
token_multiple: 16
keeps_casts: false
activations: {copies: 1}
weights: {copies: 1}
gradients: {copies: 2}
