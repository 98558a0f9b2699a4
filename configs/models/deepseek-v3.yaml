# Source: the config.json of DeepSeek-V3.
name: deepseek-v3
family: llama
layers: 61
hidden: 7168
ffn_hidden: 18432
heads: 128
head_dim: 128
rope_head_dim: 64
v_head_dim: 128
q_lora_rank: 1536
kv_lora_rank: 512
vocab: 129280
experts: 256
top_k: 8
expert_ffn_hidden: 2048
shared_expert_ffn_hidden: 2048
dense_layers: 3
mtp_layers: 1
norm_epsilon: 1e-6
rope: {theta: 10000, scaling: yarn, factor: 40, mscale: 1, mscale_all_dim: 1}
router: {score: sigmoid, scale: 2.5, groups: 8, top_groups: 4, bias: true}
