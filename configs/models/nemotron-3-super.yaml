# Source: the config.json of NVIDIA-Nemotron-3-Super-120B-A12B.
base: nemotron-3-nano
name: nemotron-3-super
hidden: 4096
mamba_heads: 128
experts: 512
top_k: 22
expert_latent: 1024
expert_ffn_hidden: 2688
shared_expert_ffn_hidden: 5376
router: {scale: 5}
mtp_layers: 1
# 88 layers.
layer_pattern:
  - {repeat: 3, layers: [{repeat: 3, layers: [mamba, experts]}, mamba, attention, experts]}
  - {repeat: 4, layers: [{repeat: 4, layers: [mamba, experts]}, mamba, attention, experts]}
  - {repeat: 3, layers: [mamba, experts]}
  - [mamba, attention, experts]
  - {repeat: 4, layers: [mamba, experts]}
