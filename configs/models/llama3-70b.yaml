# Source: the config.json of Meta-Llama-3.1-70B. Llama 3 has the same sizes, and no rope scaling.
name: llama3-70b
family: llama
layers: 80
hidden: 8192
ffn_hidden: 28672
heads: 64
kv_heads: 8
vocab: 128256
norm_epsilon: 1e-5
rope: {theta: 500000, scaling: llama3, factor: 8}
