# Nemotron 3 Super on 64 GB200s.
model: nemotron-3-super
cluster: {base: gb200-nvl72, devices: 64}
training: {seq_len: 8192, global_batch: 512}
parallel: {tp: 2, ep: 64, expert_tp: 1}
