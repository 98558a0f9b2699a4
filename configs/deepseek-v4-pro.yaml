# DeepSeek-V4-Pro on 1,024 GB200s, with Muon.
model: deepseek-v4-pro
cluster: {base: gb200-nvl72, devices: 1024}
training: {seq_len: 4096, global_batch: 4096, optimizer: muon, recompute: full}
parallel: {pp: 16, ep: 64}
