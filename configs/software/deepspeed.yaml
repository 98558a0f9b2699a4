# Hugging Face's Trainer with DeepSpeed's ZeRO, at the defaults of DeepSpeed edaa722 (runtime/zero/config.py).
base: transformers
name: deepspeed
tunes: [zero_group]
launch_rules: deepspeed
# It keeps 16-bit shards beside the fp32 ones, and copies the gradients to fp32 for the update.
fsdp: megatron
fp32_gradient_copy: true
# reduce_bucket_size. ZeRO 1 and 2 all-reduce each bucket (stage_1_and_2.py:1443).
bucketing: by-size
bucket_size: 5e8
gradient_buffer: 5e8
scatters_gradients: false
# It has no measured runs, and borrows its costs.
range.runs: []
