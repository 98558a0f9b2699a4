# Source: the config.json of Meta-Llama-3.1-405B. Llama 3 has the same sizes, and no rope scaling.
name: llama3-405b
family: llama
layers: 126
hidden: 16384
ffn_hidden: 53248
heads: 128
kv_heads: 8
vocab: 128256
norm_epsilon: 1e-5
rope: {theta: 500000, scaling: llama3, factor: 8}
