# That Megatron-LM on DeepSpeed's pipeline engine and ZeRO. Its costs are taken as megatron's.
base: megatron-2022
name: megatron-deepspeed
defaults: {zero: 1}
