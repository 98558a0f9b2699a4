# Source: the config.json of Llama-4-Scout-17B-16E. This is its language model.
name: llama4-scout
family: llama
layers: 48
hidden: 5120
heads: 40
kv_heads: 8
vocab: 202048
top_k: 1
expert_ffn_hidden: 8192
shared_expert_ffn_hidden: 8192
experts: 16
layer_types:
  chunked: {attention_chunk: 8192, qk_norm: true, qk_norm_style: weightless}
  global: {rotary: false}
layer_pattern: [chunked*3, global]
norm_epsilon: 1e-5
rope: {theta: 500000, scaling: llama3, factor: 16, original_positions: 8192, low_freq_factor: 1, high_freq_factor: 1}
router: {score: sigmoid, aux_loss: 0.001}
