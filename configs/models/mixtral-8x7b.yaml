# Source: the config.json of Mixtral-8x7B-v0.1.
name: mixtral-8x7b
family: llama
layers: 32
hidden: 4096
ffn_hidden: 14336
heads: 32
kv_heads: 8
vocab: 32000
experts: 8
top_k: 2
norm_epsilon: 1e-5
rope: {theta: 1000000}
router: {aux_loss: 0.02}
