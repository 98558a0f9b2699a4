# Source: the config.json of Nemotron-H-56B-Base-8K.
name: nemotron-h-56b
family: llama
positions: none
gated_mlp: false
activation: squared-relu
vocab: 131072
head_dim: 128
norm_epsilon: 1e-5
hidden: 8192
ffn_hidden: 32768
heads: 64
kv_heads: 8
mamba_heads: 256
mamba_state: 256
layer_types:
  mamba: {mixer: mamba, mlp: none}
  attention: {mlp: none}
  mlp: {mixer: none}
# 118 layers.
layer_pattern:
  - {repeat: 10, layers: [{repeat: 3, layers: [mamba, mlp]}, mamba, attention, mlp, mamba, mlp]}
  - {repeat: 4, layers: [mamba, mlp]}
