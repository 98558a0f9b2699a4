# Source: the config.json of NVIDIA-Nemotron-3-Nano-30B-A3B.
name: nemotron-3-nano
family: llama
positions: none
gated_mlp: false
activation: squared-relu
vocab: 131072
head_dim: 128
norm_epsilon: 1e-5
hidden: 2688
heads: 32
kv_heads: 2
mamba_heads: 64
experts: 128
top_k: 6
expert_ffn_hidden: 1856
shared_expert_ffn_hidden: 3712
router: {score: sigmoid, scale: 2.5, bias: true}
layer_types:
  mamba: {mixer: mamba, mlp: none}
  attention: {mlp: none}
  experts: {mixer: none}
  both: {}
# 52 layers.
layer_pattern:
  - {repeat: 5, layers: [mamba, experts, mamba, experts, mamba, attention, experts]}
  - {repeat: 3, layers: [mamba, experts]}
  - [mamba, attention, experts]
  - {repeat: 4, layers: [mamba, experts]}
# Any extra prediction layers have attention and then experts, and share their weights.
mtp_layer_type: both
mtp_shared: true
