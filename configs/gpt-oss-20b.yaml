# gpt-oss-20b on 16 H100s.
model: gpt-oss-20b
cluster: {base: dgx-h100, devices: 16}
training: {seq_len: 4096, global_batch: 256}
parallel: {pp: 2, ep: 8}
