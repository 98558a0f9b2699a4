# Qwen3-VL 30B on 32 H100s, with two images in each sequence and a frozen vision tower.
model: qwen3-vl-30b-a3b
cluster: {base: dgx-h100, devices: 32}
training: {seq_len: 4096, global_batch: 256, images: 2, image_tokens: 1024, frozen: [vision]}
parallel: {pp: 4, ep: 8}
