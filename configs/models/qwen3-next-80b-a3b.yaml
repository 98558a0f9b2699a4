# Source: the config.json of Qwen3-Next-80B-A3B.
name: qwen3-next-80b-a3b
family: llama
layers: 48
hidden: 2048
heads: 16
kv_heads: 2
head_dim: 256
qk_norm: true
output_gate: true
linear_key_heads: 16
linear_value_heads: 32
linear_key_dim: 128
linear_value_dim: 128
vocab: 151936
experts: 512
top_k: 10
expert_ffn_hidden: 512
shared_expert_ffn_hidden: 512
shared_expert_gate: true
layer_types:
  linear: {mixer: gated_delta_net}
  global: {}
layer_pattern: [linear*3, global]
norm_epsilon: 1e-6
norm_zero_centered: true
rope: {theta: 10000000, fraction: 0.25}
router: {aux_loss: 0.001}
