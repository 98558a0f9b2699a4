# Source: the config.json of Qwen3-30B-A3B.
base: qwen3-235b-a22b
name: qwen3-30b-a3b
layers: 48
hidden: 2048
ffn_hidden: 6144
heads: 32
expert_ffn_hidden: 768
