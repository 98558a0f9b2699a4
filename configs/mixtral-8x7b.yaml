# Mixtral 8x7B on 128 H100s, with an expert on each device of a node.
model: mixtral-8x7b
cluster: {base: dgx-h100, devices: 128}
training: {seq_len: 4096, global_batch: 512}
parallel: {pp: 4, ep: 8, schedule: interleaved, virtual_stages: 4}
