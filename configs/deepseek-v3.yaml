# DeepSeek-V3 on 2,048 devices, with pp 16, ep 64 and DualPipe.
model: deepseek-v3
cluster: {base: dgx-b200, devices: 2048}
training: {seq_len: 4096, global_batch: 15360, precision: fp8}
parallel:
  pp: 16
  ep: 64
  schedule: dualpipe
  # The last chunk also holds the head and the extra prediction layer.
  stage_split: [4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 1]
