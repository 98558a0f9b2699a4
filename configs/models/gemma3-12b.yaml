# Source: the Gemma 3 technical report, and the config.json of gemma-3-12b. This is its language model.
name: gemma3-12b
family: llama
layers: 48
hidden: 3840
ffn_hidden: 15360
heads: 16
kv_heads: 8
head_dim: 256
qk_norm: true
norm_position: both
activation: gelu
vocab: 262208
tied_embeddings: true
layer_types:
  local: {sliding_window: 1024}
  global: {}
layer_pattern: [local*5, global]
gelu: tanh
norm_epsilon: 1e-6
norm_zero_centered: true
rope: {theta: 1000000, scaling: linear, factor: 8}
