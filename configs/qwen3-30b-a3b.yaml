# Qwen3 30B on 16 B200s.
model: qwen3-30b-a3b
cluster: {base: dgx-b200, devices: 16}
training: {seq_len: 4096, global_batch: 512, micro_batch: 2}
parallel: {ep: 8}
