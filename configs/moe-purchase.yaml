# What should 15 million dollars and 400 kW buy, to train Qwen3-30B-A3B and then extend its context?
# The prices, and the TPU's power, are made up: put in your own quotes.
model: qwen3-30b-a3b
training: {seq_len: 4096, global_batch: 2048, batch_tolerance: 0.15}
purchase: {capital: 15M, power: 400 kW, currency: USD}
cluster: {base: dgx-b200, devices: 256, power_overhead: 1.5, price_per_kwh: 0.08, lifetime: 5 years}
jobs:
  - {name: pre-training, training.tokens: 10T}
  - {name: long context, training: {tokens: 300B, seq_len: 32768, global_batch: 256}}
compare:
  - {name: NVIDIA, base: dgx-b200, price_per_device: 55000, set: {training.precision: fp8}}
  - {name: AMD, base: mi355x, price_per_device: 42000, set: {training.precision: fp8}}
  - {name: TPU, base: tpu-v7, device: {power: 1000 W}, price_per_device: 45000}
