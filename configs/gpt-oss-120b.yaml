# gpt-oss-120b on 64 GB200s, with its experts spread over a whole rack.
model: gpt-oss-120b
cluster: {base: gb200-nvl72, devices: 64}
training: {seq_len: 4096, global_batch: 1280, micro_batch: 2}
parallel: {ep: 64}
