# Llama 4 Scout on 64 B200s.
model: llama4-scout
cluster: {base: dgx-b200, devices: 64}
training: {seq_len: 8192, global_batch: 1024}
parallel: {pp: 4, ep: 8, virtual_stages: 3}
