# Layers, width and heads: the 175B model of arXiv:2205.05198. The vocabulary is GPT-2's, from its
# config.json. The position table has a row for each token of training.seq_len; GPT-3 used 2048.
name: gpt3-175b
family: gpt
layers: 96
hidden: 12288
heads: 96
vocab: 50257
