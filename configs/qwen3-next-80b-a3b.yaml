# Qwen3-Next on 64 GB200s.
model: qwen3-next-80b-a3b
cluster: {base: gb200-nvl72, devices: 64}
training: {seq_len: 4096, global_batch: 1024, micro_batch: 2}
parallel: {ep: 64}
