# A model from sharding spreadsheets. They hold forward rows alone, and gradients are derived.
model: {sheets: parallel-block, layers: 16, hidden: 4096, heads: 32, vocab: 32000}
cluster: {base: dgx-h100, devices: 16}
training: {seq_len: 2048, global_batch: 128, micro_batch: 4}
parallel: {tp: 4, pp: 2}
