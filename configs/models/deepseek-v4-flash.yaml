# Source: the config.json of DeepSeek-V4-Flash.
name: deepseek-v4-flash
family: llama
hidden: 4096
residual_streams: 4
mixer: compressed_attention
heads: 64
head_dim: 512
q_lora_rank: 1024
out_groups: 8
out_lora_rank: 1024
sliding_window: 128
sinks: true
vocab: 129280
experts: 256
top_k: 6
expert_ffn_hidden: 2048
shared_expert_ffn_hidden: 2048
layer_types:
  local: {}
  sparse: {compress_ratio: 4, compress_overlap: true, index_topk: 512, index_heads: 64, index_head_dim: 128}
  compressed: {compress_ratio: 128}
# 43 layers.
layer_pattern: [local*2, {repeat: 20, layers: [sparse, compressed]}, sparse]
mtp_layers: 1
mtp_layer_type: local
glu_clamp: 10
norm_epsilon: 1e-6
rope: {theta: 10000, fraction: 0.125, scaling: yarn, factor: 16, original_positions: 65536}
router: {score: sqrtsoftplus, scale: 1.5, bias: true}
