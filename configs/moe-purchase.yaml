# What should 150 million dollars and 5 MW buy, to train Qwen3-235B and then extend its context?
# The prices, and the TPU's power, are made up: put in your own quotes.
model: qwen3-235b-a22b
training: {seq_len: 4096, global_batch: 8192, batch_tolerance: 0.15}
purchase: {capital: 150M, power: 5 MW, currency: USD}
cluster: {power_overhead: 1.6, price_per_kwh: 0.08, lifetime: 5 years}
jobs:
  - {name: pre-training, training.tokens: 30T}
  - {name: long context, training: {tokens: 500B, seq_len: 32768, global_batch: 1024}}
compare:
  - {name: NVIDIA, base: gb300-nvl72, price_per_device: 70000, set: {training.precision_recipe: mxfp8}}
  - {name: AMD, base: mi355x, price_per_device: 42000, set: {training.precision: fp8}}
  - {name: TPU, base: tpu-v7, device: {power: 1000 W}, price_per_device: 45000, set: {training.precision: fp8}}
