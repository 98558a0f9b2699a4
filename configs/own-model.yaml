# An invented hybrid of 7.6B parameters, written as a list of layers. Copy it to describe your own.
model:
  name: own-model
  family: llama
  hidden: 2048
  vocab: 100000
  heads: 16
  kv_heads: 4
  # Each type of layer is a mixer and an MLP. What it doesn't say, it takes from above.
  layer_types:
    first: {mixer: attention, ffn_hidden: 8192}
    scan: {mixer: mamba, mamba_heads: 64, mlp: none}
    local: {sliding_window: 1024, sinks: true, experts: 64, top_k: 4, expert_ffn_hidden: 1024}
    global: {output_gate: true, experts: 64, top_k: 4, expert_ffn_hidden: 1024}
  layer_pattern: [first*2, {repeat: 8, layers: [scan*2, local, global]}]
cluster: {base: dgx-h100, devices: 32}
training: {seq_len: 8192, global_batch: 256}
parallel: {ep: 8}
