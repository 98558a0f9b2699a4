# LoRA on Llama 3 70B in one node, on sequences that are packed with documents of several lengths.
model: llama3-70b
cluster: {base: dgx-h100, devices: 8}
training:
  seq_len: 4096
  global_batch: 32
  lora_rank: 32
  documents: [256, 512, 512, 1024, 4096]
parallel: {tp: 4, pp: 2}
