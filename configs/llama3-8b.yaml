# Llama 3 8B on long sequences: each is split over 8 devices, and the weights over all 32.
model: llama3-8b
cluster: {base: dgx-h100, devices: 32}
training: {seq_len: 65536, global_batch: 16}
parallel: {sp: 8, sp_style: ring, zero: 3}
