# Source: the config.json of gpt-oss-20b.
name: gpt-oss-20b
family: llama
layers: 24
hidden: 2880
heads: 64
kv_heads: 8
head_dim: 64
sinks: true
biases: true
vocab: 201088
experts: 32
top_k: 4
ffn_hidden: 2880
router_linear_bias: true
activation: gelu
layer_types:
  local: {sliding_window: 128}
  global: {}
layer_pattern: [local, global]
gelu: quick
glu_offset: 1
glu_clamp: 7
norm_epsilon: 1e-5
rope: {theta: 150000, scaling: yarn, factor: 32, original_positions: 4096, beta_fast: 32, beta_slow: 1, truncate: false}
