# Llama 3 405B on 16,384 H100s, at 16M tokens a step.
model: llama3-405b
cluster: {base: dgx-h100, devices: 16384}
training: {seq_len: 8192, global_batch: 2048}
parallel: {tp: 8, pp: 16, sp: 2}
