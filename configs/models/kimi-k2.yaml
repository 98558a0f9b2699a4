# Source: the config.json of Kimi-K2-Instruct.
base: deepseek-v3
name: kimi-k2
heads: 64
vocab: 163840
experts: 384
dense_layers: 1
mtp_layers: 0
rope: {theta: 50000, factor: 32, beta_fast: 1}
router: {scale: 2.827, groups: 1, top_groups: 1, balancing: seq_aux_loss, aux_loss: 0.001}
