# Intel's fork of Megatron-DeepSpeed for Gaudi, whose published runs all use its fused attention.
base: megatron-deepspeed
name: megatron-gaudi
attention: flash
