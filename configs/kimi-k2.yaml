# Kimi K2 on 1,024 GB200s, with Muon.
model: kimi-k2
cluster: {base: gb200-nvl72, devices: 1024}
training: {seq_len: 4096, global_batch: 8192, optimizer: muon}
parallel: {pp: 8, ep: 64}
