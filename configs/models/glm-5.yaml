# Source: the config.json of GLM-5.
name: glm-5
family: llama
layers: 78
hidden: 6144
ffn_hidden: 12288
mixer: sparse_attention
heads: 64
head_dim: 192
rope_head_dim: 64
v_head_dim: 256
q_lora_rank: 2048
kv_lora_rank: 512
index_topk: 2048
index_heads: 32
index_head_dim: 128
vocab: 154880
experts: 256
top_k: 8
expert_ffn_hidden: 2048
shared_expert_ffn_hidden: 2048
dense_layers: 3
mtp_layers: 1
norm_epsilon: 1e-5
rope: {theta: 1000000}
router: {score: sigmoid, scale: 2.5, bias: true}
