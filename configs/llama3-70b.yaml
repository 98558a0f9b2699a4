# Llama 3 70B on 64 nodes of 8 H100s, at 4M tokens a step.
model: llama3-70b
cluster: {base: dgx-h100, devices: 512}
training: {seq_len: 8192, global_batch: 512, micro_batch: 1}
parallel: {tp: 4, pp: 8}  # dp is the 16 that remain
