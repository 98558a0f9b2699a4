# Nemotron 3 Ultra on 512 GB200s.
model: nemotron-3-ultra
cluster: {base: gb200-nvl72, devices: 512}
training: {seq_len: 8192, global_batch: 2048}
parallel: {tp: 4, pp: 4, ep: 64, expert_tp: 1}
