# Source: the config.json of Llama-4-Maverick-17B-128E. This is its language model.
name: llama4-maverick
family: llama
layers: 48
hidden: 5120
heads: 40
kv_heads: 8
vocab: 202048
top_k: 1
expert_ffn_hidden: 8192
shared_expert_ffn_hidden: 8192
experts: 128
ffn_hidden: 16384
layer_types:
  dense: {attention_chunk: 8192, mlp: dense}
  chunked: {attention_chunk: 8192}
  global: {rotary: false}
layer_pattern: [dense, chunked, dense, global]
norm_epsilon: 1e-5
rope: {theta: 500000}
router: {score: sigmoid, aux_loss: 0.001}
