# Source: the config.json of Qwen3-235B-A22B.
name: qwen3-235b-a22b
family: llama
layers: 94
hidden: 4096
ffn_hidden: 12288
heads: 64
kv_heads: 4
head_dim: 128
qk_norm: true
vocab: 151936
experts: 128
top_k: 8
expert_ffn_hidden: 1536
norm_epsilon: 1e-6
rope: {theta: 1000000}
router: {aux_loss: 0.001}
