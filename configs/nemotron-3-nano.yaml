# Nemotron 3 Nano on 8 B200s.
model: nemotron-3-nano
cluster: {base: dgx-b200, devices: 8}
training: {seq_len: 8192, global_batch: 512}
parallel: {ep: 8}
