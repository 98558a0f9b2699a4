# DeepSeek-V3 on 2,048 devices, trained as its report says (arXiv:2412.19437, sections 3.2 and 3.3).
model: deepseek-v3
cluster: {base: dgx-b200, devices: 2048}
training:
  seq_len: 4096
  global_batch: 15360
  precision: fp8
  moment_precision: bf16
  recompute: selective
  recompute_modules: [layernorm, mla_up_proj, moe_act]
parallel:
  pp: 16
  ep: 64
  schedule: dualpipe
  # The last chunk also holds the head and the extra prediction layer.
  stage_split: [4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 1]
software:
  base: megatron
  dispatcher: deepep
  dispatch_precision: fp8
  defaults: {fp8_recipe: blockwise}
