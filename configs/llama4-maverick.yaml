# Llama 4 Maverick on 128 GB200s.
model: llama4-maverick
cluster: {base: gb200-nvl72, devices: 128}
training: {seq_len: 8192, global_batch: 1024, grad_precision: bf16}
parallel: {pp: 2, ep: 64, virtual_stages: 12}
