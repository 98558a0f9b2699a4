# Qwen3 235B on 256 B200s, with uneven routing.
model: qwen3-235b-a22b
cluster: {base: dgx-b200, devices: 256}
training: {seq_len: 4096, global_batch: 2048, routing_skew: 1.1}
parallel: {pp: 8, ep: 8, schedule: interleaved, virtual_stages: 4}
