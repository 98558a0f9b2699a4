# Source: the config.json of Qwen3-VL-30B-A3B-Instruct.
base: qwen3-30b-a3b
name: qwen3-vl-30b-a3b
rope: {theta: 5000000}
vision: {layers: 27, hidden: 1152, ffn_hidden: 4304, heads: 16, positions: 2304, deepstack_layers: [8, 16, 24]}
