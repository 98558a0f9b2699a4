# Nemotron-H 56B on 256 H100s, in fp8.
model: nemotron-h-56b
cluster: {base: dgx-h100, devices: 256}
training: {seq_len: 8192, global_batch: 768, precision: fp8}
parallel: {tp: 8}
