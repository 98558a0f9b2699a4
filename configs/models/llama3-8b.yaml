# Source: the config.json of Meta-Llama-3.1-8B. Llama 3 has the same sizes.
name: llama3-8b
family: llama
layers: 32
hidden: 4096
ffn_hidden: 14336
heads: 32
kv_heads: 8
vocab: 128256
