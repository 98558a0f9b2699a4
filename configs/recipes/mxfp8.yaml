# Transformer Engine's MXFP8BlockScaling: a power of two for every 32 values. A weight's two copies have
# different blocks, so Megatron gathers it in bf16 (--reuse-grad-buf-for-mxfp8-param-ag).
name: mxfp8
type: fp8
token_multiple: 32
hardware_scales: true
gathers_quantized: false
activations: {block: 32, scale_bits: 8}
weights: {block: 32, scale_bits: 8}
gradients: {block: 32, scale_bits: 8}
