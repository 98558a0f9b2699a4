# DeepSeek-V3 on 2,048 devices, with pp 16, ep 64 and DualPipe.
model: deepseek-v3
cluster: {base: dgx-h200, devices: 2048}
training: {seq_len: 4096, global_batch: 15360, precision: fp8, recompute: full, recompute_layers: 2}
parallel: {pp: 16, ep: 64, schedule: dualpipe}
