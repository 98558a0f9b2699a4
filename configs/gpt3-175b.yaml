# GPT-3 175B on 1,024 A100s, with unfused attention and selective recomputation.
model: gpt3-175b
cluster: {base: dgx-a100, devices: 1024}
training: {seq_len: 2048, global_batch: 1536, recompute: selective}
parallel: {tp: 8, pp: 8}
software: {attention: unfused}
