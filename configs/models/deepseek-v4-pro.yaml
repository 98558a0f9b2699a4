# Source: the config.json of DeepSeek-V4-Pro.
base: deepseek-v4-flash
name: deepseek-v4-pro
hidden: 7168
heads: 128
q_lora_rank: 1536
out_groups: 16
experts: 384
expert_ffn_hidden: 3072
shared_expert_ffn_hidden: 3072
layer_types:
  sparse: {index_topk: 1024}
# 61 layers.
layer_pattern: [compressed*2, {repeat: 29, layers: [sparse, compressed]}, sparse]
router: {scale: 2.5}
