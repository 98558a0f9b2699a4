# An invented model that shows how to describe one whose layers differ.
name: mixed-layers
family: llama
hidden: 2048
vocab: 32000

# Each layer type takes these, unless it gives its own.
heads: 16
kv_heads: 4
ffn_hidden: 8192

layer_types:
  dense: {}
  local: {sliding_window: 1024, experts: 16, top_k: 2, expert_ffn_hidden: 1024}
  global: {kv_heads: 8, experts: 8, top_k: 2, expert_ffn_hidden: 2048}
  mlp_only: {mixer: none, ffn_hidden: 4096}

# 16 layers.
layer_pattern: [dense*2, {repeat: 3, layers: [local*3, global]}, mlp_only*2]
