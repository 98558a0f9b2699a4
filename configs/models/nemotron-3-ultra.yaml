# Source: the config.json of NVIDIA-Nemotron-3-Ultra-550B-A55B.
base: nemotron-3-super
name: nemotron-3-ultra
hidden: 8192
heads: 64
mamba_heads: 256
expert_latent: 2048
expert_ffn_hidden: 5120
shared_expert_ffn_hidden: 10240
# 108 layers.
layer_pattern:
  - repeat: 4
    layers:
      - [mamba, experts]
      - {repeat: 2, layers: [mamba, experts, mamba, experts, mamba, attention, experts]}
      - {repeat: 3, layers: [mamba, experts]}
      - [mamba, attention, experts]
  - {repeat: 4, layers: [mamba, experts]}
