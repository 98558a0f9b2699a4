# Source: the config.json of Meta-Llama-3.1-8B. Llama 3 has the same sizes, and no rope scaling.
name: llama3-8b
family: llama
layers: 32
hidden: 4096
ffn_hidden: 14336
heads: 32
kv_heads: 8
vocab: 128256
norm_epsilon: 1e-5
rope: {theta: 500000, scaling: llama3, factor: 8}
