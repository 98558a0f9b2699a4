# DeepSeek-V4-Flash on 256 GB200s, with Muon.
model: deepseek-v4-flash
cluster: {base: gb200-nvl72, devices: 256}
training: {seq_len: 4096, global_batch: 2048, optimizer: muon}
parallel: {pp: 4, ep: 64}
