# Gemma 3 12B on 64 H100s.
model: gemma3-12b
cluster: {base: dgx-h100, devices: 64}
training: {seq_len: 8192, global_batch: 256}
parallel: {tp: 4}
