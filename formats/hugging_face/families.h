#pragma once

namespace stepcast::hugging_face {

/// How each `model_type` is read. A family is a JSON merge patch on the one named by its `base`.
/// Names that start with `_` are only bases.
///
///   defaults, aliases   Its config class's defaults and `attribute_map`, in transformers 5.17.
///                       Where the class has no field for a fact of the model, they supply one.
///   fixed               Values of `model.*` keys.
///   sizes, optional_sizes, numbers, flags, switches
///                       From `model.*` keys to the fields that give them. `a|b` is the first that
///                       is present, and `a*b` and `a/b` compute. A false switch is left out.
///   traits              A kind of mixer or MLP, with more such mappings for the layers that have
///                       it. Its `name` is a part of the name of their layer type.
///   windows, mixers, mlps
///                       The rules of layer_lists.cpp that give each layer its traits.
///   only                The values that some fields must have.
///   ignores             Fields that look like a shape, but change no cost. Those of bases add up.
// clang-format off
inline constexpr const char* families = R"({
  "llama": {"fixed": {"family": "llama"},
    "sizes": {"hidden": "hidden_size", "vocab": "vocab_size", "ffn_hidden": "intermediate_size", "heads": "num_attention_heads"},
    "optional_sizes": {"kv_heads": "num_key_value_heads", "head_dim": "head_dim"},
    "numbers": {"norm_epsilon": "rms_norm_eps", "rope.theta": "rope_theta"},
    "flags": {"tied_embeddings": "tie_word_embeddings"},
    "switches": {"qkv_bias": "attention_bias", "out_bias": "attention_bias", "mlp_bias": "mlp_bias"},
    "traits": {"full_attention": {"mixer": "attention", "name": "global"}, "dense": {"mlp": "dense", "name": "dense"}},
    "defaults": {"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
      "num_attention_heads": 32, "max_position_embeddings": 2048, "rms_norm_eps": 1e-6, "rope_theta": 10000}},
  "granite": {"base": "llama"},
  "_windowed": {"base": "llama", "switches": {"mlp_bias": null},
    "traits": {"sliding_attention": {"mixer": "attention", "name": "local", "sizes": {"sliding_window": "sliding_window"}}}},
  "mistral": {"base": "_windowed", "windows": "listed", "switches": null,
    "defaults": {"intermediate_size": 14336, "num_key_value_heads": 8, "max_position_embeddings": 131072, "sliding_window": 4096}},
  "ministral": {"base": "mistral"},
  "ministral3": {"base": "mistral",
    "defaults": {"vocab_size": 131072, "num_hidden_layers": 34, "head_dim": 128, "max_position_embeddings": 262144,
      "rms_norm_eps": 1e-5, "rope_theta": 1000000, "sliding_window": null}},
  "mixtral": {"base": "mistral", "windows": "every", "mlps": "all",
    "traits": {"moe": {"mlp": "moe", "name": "experts", "numbers": {"router.aux_loss": "router_aux_loss_coef"},
      "sizes": {"experts": "num_local_experts", "top_k": "num_experts_per_tok"}}},
    "aliases": {"num_experts": "num_local_experts"},
    "defaults": {"sliding_window": null, "rms_norm_eps": 1e-5, "rope_theta": 1000000, "num_local_experts": 8,
      "num_experts_per_tok": 2, "router_aux_loss_coef": 0.001}},
  "minimax_m2": {"base": "mixtral", "windows": null,
    "fixed": {"qk_norm": "true", "qk_norm_style": "all-heads"},
    "numbers": {"rope.fraction": "partial_rotary_factor|rotary_dim/head_dim"}, "optional_sizes": {"mtp_layers": "num_mtp_modules"},
    "traits": {"moe": {"fixed": {"router.score": "sigmoid", "router.bias": "true"}}},
    "only": {"use_qk_norm": [true], "qk_norm_type": ["per_layer"], "mtp_transformer_layers": [1], "use_routing_bias": [true]},
    "ignores": ["use_mtp", "attn_type_list"],
    "defaults": {"vocab_size": 200064, "hidden_size": 3072, "intermediate_size": 1536, "num_hidden_layers": 62,
      "num_attention_heads": 48, "head_dim": 128, "max_position_embeddings": 196608, "rms_norm_eps": 1e-6,
      "rope_theta": 5000000, "num_local_experts": 256, "num_experts_per_tok": 8}},
  "gpt_oss": {"base": "mixtral", "windows": "periodic", "fixed": {"sinks": "true", "biases": "true", "activation": "gelu", "gelu": "quick", "glu_offset": "1"},
    "flags": {"qkv_bias": "attention_bias", "out_bias": "attention_bias"}, "numbers": {"glu_clamp": "swiglu_limit"},
    "traits": {"moe": {"fixed": {"router_linear_bias": "true"}}}, "ignores": ["experts_per_token"],
    "defaults": {"vocab_size": 201088, "hidden_size": 2880, "intermediate_size": 2880, "num_hidden_layers": 36,
      "num_attention_heads": 64, "head_dim": 64, "rope_theta": 150000, "num_local_experts": 128, "num_experts_per_tok": 4,
      "sliding_window": 128, "full_attention_interval": 2, "attention_bias": true, "swiglu_limit": 7}},
  "phi3": {"base": "_windowed", "windows": "every", "switches": null, "numbers": {"rope.fraction": "partial_rotary_factor"},
    "ignores": ["full_attn_mod"],
    "defaults": {"vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192, "max_position_embeddings": 4096, "rms_norm_eps": 1e-5}},
  "olmo2": {"base": "llama", "fixed": {"norm_position": "after", "qk_norm": "true", "qk_norm_style": "all-heads"},
    "switches": {"mlp_bias": null}, "defaults": {"vocab_size": 50304, "rms_norm_eps": 1e-5}},
  "olmo3": {"base": "_windowed", "windows": "periodic",
    "fixed": {"norm_position": "after", "qk_norm": "true", "qk_norm_style": "all-heads"},
    "defaults": {"vocab_size": 50304, "rms_norm_eps": 1e-5, "rope_theta": 500000, "sliding_window": 4096, "full_attention_interval": 4}},

  "gemma2": {"base": "_windowed", "windows": "periodic", "fixed": {"norm_position": "both", "norm_zero_centered": "true"},
    "numbers": {"logit_softcap": "final_logit_softcapping"}, "only": {"use_bidirectional_attention": [false]},
    "ignores": ["sliding_window_size"],
    "defaults": {"vocab_size": 256000, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
      "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "max_position_embeddings": 8192,
      "hidden_activation": "gelu_pytorch_tanh", "tie_word_embeddings": true, "sliding_window": 4096,
      "full_attention_interval": 2, "final_logit_softcapping": 30, "attn_logit_softcapping": 50}},
  "gemma3_text": {"base": "gemma2", "fixed": {"qk_norm": "true"},
    "aliases": {"sliding_window_pattern": "full_attention_interval", "_sliding_window_pattern": "full_attention_interval"},
    "defaults": {"vocab_size": 262208, "max_position_embeddings": 131072, "rope_theta": 1000000, "full_attention_interval": 6,
      "final_logit_softcapping": null, "attn_logit_softcapping": null}},
  "gemma4_text": {"base": "gemma3_text", "mlps": "all", "fixed": {"value_norm": "true", "norm_zero_centered": null},
    "traits": {
      "full_attention": {"sizes": {"head_dim": "global_head_dim"}, "optional_sizes": {"kv_heads": "num_global_key_value_heads"},
        "switches": {"values_from_keys": "attention_k_eq_v"}},
      "moe": {"mlp": "moe", "name": "experts", "fixed": {"expert_norms": "true"},
        "sizes": {"experts": "num_experts", "top_k": "top_k_experts", "expert_ffn_hidden": "moe_intermediate_size",
          "shared_expert_ffn_hidden": "intermediate_size"}}},
    "only": {"hidden_size_per_layer_input": [0], "num_kv_shared_layers": [0], "use_bidirectional_attention": [false, "vision"]},
    "ignores": ["vocab_size_per_layer_input", "use_double_wide_mlp"],
    "defaults": {"vocab_size": 262144, "num_hidden_layers": 30, "sliding_window": 512, "global_head_dim": 512,
      "hidden_size_per_layer_input": 256, "enable_moe_block": false}},

  "qwen2": {"base": "_windowed", "windows": "last", "fixed": {"qkv_bias": "true"}, "switches": null,
    "defaults": {"vocab_size": 151936, "intermediate_size": 22016, "num_key_value_heads": 32, "max_position_embeddings": 32768,
      "sliding_window": 4096, "use_sliding_window": false, "max_window_layers": 28}},
  "qwen2_5_vl_text": {"base": "qwen2",
    "defaults": {"vocab_size": 152064, "hidden_size": 8192, "intermediate_size": 29568, "num_hidden_layers": 80,
      "num_attention_heads": 64, "num_key_value_heads": 8, "rms_norm_eps": 1e-5, "rope_theta": 1000000, "max_window_layers": 80}},
  "qwen3": {"base": "qwen2", "fixed": {"qkv_bias": null, "qk_norm": "true"},
    "switches": {"qkv_bias": "attention_bias", "out_bias": "attention_bias"}, "defaults": {"head_dim": 128}},
  "qwen3_vl_text": {"base": "qwen3", "windows": null, "defaults": {"max_position_embeddings": 128000, "rope_theta": 500000}},
  "qwen3_moe": {"base": "qwen3", "windows": "every", "mlps": "every_nth",
    "traits": {"moe": {"mlp": "moe", "name": "experts", "flags": {"router.normalize": "norm_topk_prob"},
      "sizes": {"experts": "num_experts", "top_k": "num_experts_per_tok", "expert_ffn_hidden": "moe_intermediate_size"},
      "numbers": {"router.aux_loss": "router_aux_loss_coef"}}},
    "aliases": {"num_local_experts": "num_experts"},
    "defaults": {"hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 24, "num_key_value_heads": 4,
      "head_dim": null, "moe_intermediate_size": 768, "num_experts": 128, "num_experts_per_tok": 8, "router_aux_loss_coef": 0.001}},
  "qwen3_vl_moe_text": {"base": "qwen3_moe", "windows": null,
    "defaults": {"intermediate_size": 5632, "num_attention_heads": 16, "num_key_value_heads": 16, "max_position_embeddings": 128000,
      "rope_theta": 500000, "moe_intermediate_size": 1408, "num_experts": 60, "num_experts_per_tok": 4, "norm_topk_prob": true}},
  "qwen2_moe": {"base": "qwen3_moe", "windows": "first", "fixed": {"qk_norm": null}, "switches": {"qkv_bias": "qkv_bias", "out_bias": null},
    "traits": {"moe": {"fixed": {"shared_expert_gate": "true"}, "sizes": {"shared_expert_ffn_hidden": "shared_expert_intermediate_size"}}},
    "defaults": {"intermediate_size": 5632, "num_attention_heads": 16, "num_key_value_heads": 16, "qkv_bias": true,
      "moe_intermediate_size": 1408, "shared_expert_intermediate_size": 5632, "num_experts": 60, "num_experts_per_tok": 4}},
  "qwen3_next": {"base": "qwen2_moe", "windows": null, "mixers": "linear", "mtp_mixer": "full_attention",
    "fixed": {"qk_norm": "true", "output_gate": "true", "norm_zero_centered": "true"},
    "switches": {"qkv_bias": "attention_bias", "out_bias": "attention_bias"},
    "numbers": {"rope.fraction": "partial_rotary_factor"}, "optional_sizes": {"mtp_layers": "mtp_num_hidden_layers|num_nextn_predict_layers"},
    "traits": {"sliding_attention": null, "linear_attention": {"mixer": "gated_delta_net", "name": "linear",
      "sizes": {"linear_key_heads": "linear_num_key_heads", "linear_value_heads": "linear_num_value_heads",
        "linear_key_dim": "linear_key_head_dim", "linear_value_dim": "linear_value_head_dim", "conv_kernel": "linear_conv_kernel_dim"}}},
    "only": {"attn_output_gate": [true]},
    "defaults": {"num_hidden_layers": 48, "num_key_value_heads": 2, "head_dim": 256, "partial_rotary_factor": 0.25,
      "full_attention_interval": 4, "linear_num_key_heads": 16, "linear_num_value_heads": 32, "linear_key_head_dim": 128,
      "linear_value_head_dim": 128, "linear_conv_kernel_dim": 4, "moe_intermediate_size": 512,
      "shared_expert_intermediate_size": 512, "num_experts": 512, "num_experts_per_tok": 10, "norm_topk_prob": true}},
  "qwen3_5_moe_text": {"base": "qwen3_next", "mlps": "all",
    "defaults": {"vocab_size": 248320, "num_hidden_layers": 40, "num_experts": 256, "num_experts_per_tok": 8}},
  "qwen3_5_text": {"base": "qwen3_next", "mlps": null, "traits": {"moe": null},
    "defaults": {"vocab_size": 248320, "hidden_size": 4096, "intermediate_size": 12288, "num_hidden_layers": 32, "num_key_value_heads": 4}},

  "llama4_text": {"base": "llama", "mixers": "chunks", "mlps": "every_nth", "switches": {"mlp_bias": null},
    "sizes": {"ffn_hidden": "intermediate_size_mlp"},
    "traits": {"full_attention": {"fixed": {"rotary": "false"}},
      "chunked_attention": {"mixer": "attention", "name": "chunked", "fixed": {"qk_norm_style": "weightless"},
        "optional_sizes": {"attention_chunk": "attention_chunk_size"}, "switches": {"qk_norm": "use_qk_norm"}},
      "moe": {"mlp": "moe", "name": "experts", "fixed": {"router.score": "sigmoid"}, "numbers": {"router.aux_loss": "router_aux_loss_coef"},
        "sizes": {"experts": "num_local_experts", "top_k": "num_experts_per_tok", "expert_ffn_hidden": "intermediate_size",
          "shared_expert_ffn_hidden": "intermediate_size"}}},
    "aliases": {"no_rope_layer_interval": "full_attention_interval", "interleave_moe_layer_step": "decoder_sparse_step"},
    "ignores": ["attn_temperature_tuning", "for_llm_compressor"],
    "defaults": {"vocab_size": 202048, "hidden_size": 5120, "intermediate_size": 8192, "intermediate_size_mlp": 16384,
      "num_hidden_layers": 48, "num_attention_heads": 40, "num_key_value_heads": 8, "head_dim": 128,
      "max_position_embeddings": 131072, "rms_norm_eps": 1e-5, "rope_theta": 500000, "num_local_experts": 16,
      "num_experts_per_tok": 1, "router_aux_loss_coef": 0.001, "use_qk_norm": true, "attention_chunk_size": 8192, "full_attention_interval": 4}},

  "_routed": {"base": "llama", "mlps": "first_dense", "switches": null, "optional_sizes": {"mtp_layers": "num_nextn_predict_layers"},
    "traits": {"moe": {"mlp": "moe", "name": "experts", "reads_router": true, "flags": {"router.normalize": "norm_topk_prob"},
      "sizes": {"experts": "n_routed_experts", "top_k": "num_experts_per_tok", "expert_ffn_hidden": "moe_intermediate_size"},
      "optional_sizes": {"shared_expert_ffn_hidden": "n_shared_experts*moe_intermediate_size"},
      "numbers": {"router.scale": "routed_scaling_factor", "router.aux_loss": "aux_loss_alpha"}}},
    "aliases": {"num_experts": "n_routed_experts", "num_local_experts": "n_routed_experts", "num_mtp_layers": "num_nextn_predict_layers"},
    "defaults": {"n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8, "moe_intermediate_size": 2048,
      "first_k_dense_replace": 1, "routed_scaling_factor": 1, "norm_topk_prob": true, "scoring_func": "sigmoid", "topk_method": "noaux_tc"}},
  "glm4_moe": {"base": "_routed", "switches": {"qkv_bias": "attention_bias", "qk_norm": "use_qk_norm"},
    "numbers": {"rope.fraction": "partial_rotary_factor"},
    "defaults": {"vocab_size": 151552, "intermediate_size": 10944, "num_hidden_layers": 46, "num_attention_heads": 96,
      "num_key_value_heads": 8, "max_position_embeddings": 131072, "rms_norm_eps": 1e-5, "partial_rotary_factor": 0.5,
      "n_routed_experts": 128, "moe_intermediate_size": 1408, "num_nextn_predict_layers": 1}},
  "mimo_v2_flash": {"base": "_routed", "windows": "mimo", "switches": {"qkv_bias": "attention_bias"}, "sizes": {"v_head_dim": "v_head_dim"},
    "numbers": {"norm_epsilon": "layernorm_epsilon|rms_norm_eps", "rope.fraction": "partial_rotary_factor"},
    "traits": {"full_attention": {"switches": {"sinks": "add_full_attention_sink_bias"}},
      "sliding_attention": {"mixer": "attention", "name": "local", "switches": {"sinks": "add_swa_attention_sink_bias"},
        "sizes": {"sliding_window": "sliding_window", "kv_heads": "swa_num_key_value_heads"},
        "optional_sizes": {"heads": "swa_num_attention_heads", "head_dim": "swa_head_dim", "v_head_dim": "swa_v_head_dim"}}},
    "ignores": ["sliding_window_size", "attention_chunk_size", "hybrid_block_size"],
    "defaults": {"vocab_size": 152576, "intermediate_size": 16384, "num_hidden_layers": 48, "num_attention_heads": 64,
      "num_key_value_heads": 4, "head_dim": 192, "v_head_dim": 128, "max_position_embeddings": 131072, "rms_norm_eps": 1e-5,
      "rope_theta": 5000000, "partial_rotary_factor": 0.334, "sliding_window": 128, "add_swa_attention_sink_bias": true, "n_shared_experts": 0}},
  "nemotron_h": {"base": "_routed", "mixers": "blocks", "fixed": {"gated_mlp": "false", "positions": "none"},
    "numbers": {"norm_epsilon": "layer_norm_epsilon", "rope.theta": null},
    "traits": {"full_attention": {"name": "attention"}, "dense": {"name": "mlp", "switches": {"mlp_bias": "mlp_bias"}},
      "mamba": {"mixer": "mamba", "name": "mamba", "sizes": {"mamba_heads": "mamba_num_heads", "mamba_head_dim": "mamba_head_dim",
        "mamba_groups": "n_groups", "mamba_state": "ssm_state_size", "mamba_chunk": "chunk_size", "conv_kernel": "conv_kernel"}},
      "moe": {"optional_sizes": {"shared_expert_ffn_hidden": "moe_shared_expert_intermediate_size", "expert_latent": "moe_latent_size"}}},
    "aliases": {"layer_types": "layers_block_type", "attention_head_dim": "head_dim", "mamba_n_groups": "n_groups",
      "mamba_d_conv": "conv_kernel", "mamba_chunk_size": "chunk_size", "mamba_conv_bias": "use_conv_bias", "mlp_hidden_act": "hidden_act"},
    "only": {"use_bias": [false], "mamba_proj_bias": [false], "use_conv_bias": [true], "mamba_hidden_act": ["silu"], "n_shared_experts": [1], "mlp_bias": [false]},
    "ignores": ["expand", "mamba_expand", "use_mamba_kernels", "time_step_*", "mamba_dt_*", "rescale_prenorm_residual", "moe_shared_expert_overlap"],
    "defaults": {"vocab_size": 131072, "intermediate_size": 21504, "num_hidden_layers": null, "num_key_value_heads": 8, "head_dim": 128,
      "hidden_act": "relu2", "layer_norm_epsilon": 1e-5, "hybrid_override_pattern": "ME*-", "mtp_hybrid_override_pattern": "*E",
      "mamba_num_heads": 128, "mamba_head_dim": 64, "n_groups": 8, "ssm_state_size": 128, "chunk_size": 128, "conv_kernel": 4,
      "n_routed_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 7688, "moe_shared_expert_intermediate_size": 7688}},

  "deepseek_v2": {"base": "_routed", "traits": {"full_attention": {"mixer": "latent_attention"}},
    "sizes": {"head_dim": "qk_nope_head_dim", "kv_lora_rank": "kv_lora_rank", "rope_head_dim": "qk_rope_head_dim", "v_head_dim": "v_head_dim"},
    "optional_sizes": {"kv_heads": null, "head_dim": null, "q_lora_rank": "q_lora_rank"},
    "only": {"attention_bias": [false], "mlp_bias": [false]}, "ignores": ["num_key_value_heads", "head_dim", "qk_head_dim"],
    "defaults": {"vocab_size": 102400, "kv_lora_rank": 512, "q_lora_rank": 1536, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64,
      "v_head_dim": 128, "n_routed_experts": 64, "n_shared_experts": 2, "num_experts_per_tok": null, "moe_intermediate_size": 1407,
      "first_k_dense_replace": 0, "norm_topk_prob": false, "scoring_func": "softmax", "topk_method": "greedy"}},
  "deepseek_v3": {"base": "deepseek_v2",
    "defaults": {"vocab_size": 129280, "hidden_size": 7168, "intermediate_size": 18432, "num_hidden_layers": 61,
      "num_attention_heads": 128, "max_position_embeddings": 4096, "n_routed_experts": 256, "n_shared_experts": 1,
      "num_experts_per_tok": 8, "moe_intermediate_size": 2048, "first_k_dense_replace": 3, "num_nextn_predict_layers": 1,
      "routed_scaling_factor": 2.5, "n_group": 8, "topk_group": 4, "norm_topk_prob": true, "scoring_func": "sigmoid", "topk_method": "noaux_tc"}},
  "deepseek_v32": {"base": "deepseek_v3", "mixers": "indexers", "mtp_mixer": "indexed", "sizes": {"index_topk": "index_topk"},
    "traits": {"shares_index": {"mixer": "sparse_attention", "name": "shared"},
      "indexed": {"mixer": "sparse_attention", "name": "indexed", "sizes": {"index_heads": "index_n_heads", "index_head_dim": "index_head_dim"}}},
    "ignores": ["index_share_for_mtp_iteration"],
    "defaults": {"max_position_embeddings": 163840, "num_nextn_predict_layers": null, "index_topk": 2048, "index_n_heads": 64,
      "index_head_dim": 128, "index_topk_freq": 1, "index_skip_topk_offset": 2}},
  "glm_moe_dsa": {"base": "deepseek_v32",
    "defaults": {"vocab_size": 154880, "hidden_size": 6144, "intermediate_size": 12288, "num_hidden_layers": 78,
      "num_attention_heads": 64, "max_position_embeddings": 202752, "rms_norm_eps": 1e-5, "q_lora_rank": 2048,
      "qk_nope_head_dim": 192, "v_head_dim": 256, "n_group": 1, "topk_group": 1, "index_n_heads": 32}},
  "deepseek_v4": {"base": "_routed", "mixers": "compressions", "mtp_mixer": "sliding_attention", "fixed": {"sinks": "true"},
    "sizes": {"ffn_hidden": "moe_intermediate_size", "residual_streams": "hc_mult", "sliding_window": "sliding_window",
      "q_lora_rank": "q_lora_rank", "out_groups": "o_groups", "out_lora_rank": "o_lora_rank"},
    "optional_sizes": {"kv_heads": null}, "numbers": {"rope.fraction": "qk_rope_head_dim/head_dim|partial_rotary_factor", "glu_clamp": "swiglu_limit"},
    "traits": {"full_attention": null, "sliding_attention": {"mixer": "compressed_attention", "name": "local"},
      "heavily_compressed_attention": {"mixer": "compressed_attention", "name": "compressed", "sizes": {"compress_ratio": "compress_rate_hca"}},
      "compressed_sparse_attention": {"mixer": "compressed_attention", "name": "sparse", "fixed": {"compress_overlap": "true"},
        "sizes": {"compress_ratio": "compress_rate_csa", "index_topk": "index_topk", "index_heads": "index_n_heads", "index_head_dim": "index_head_dim"}}},
    "aliases": {"intermediate_size": "moe_intermediate_size"},
    "only": {"num_key_value_heads": [1], "attention_bias": [false], "mlp_bias": [false], "n_shared_experts": [1]}, "ignores": ["num_hash_layers"],
    "defaults": {"vocab_size": 129280, "num_hidden_layers": 43, "num_attention_heads": 64, "head_dim": 512, "q_lora_rank": 1024,
      "max_position_embeddings": 1048576, "partial_rotary_factor": 0.125, "first_k_dense_replace": 0, "num_experts_per_tok": 6,
      "routed_scaling_factor": 1.5, "scoring_func": "sqrtsoftplus", "num_nextn_predict_layers": 1, "hc_mult": 4, "sliding_window": 128,
      "o_groups": 8, "o_lora_rank": 1024, "index_topk": 512, "index_n_heads": 64, "index_head_dim": 128,
      "compress_rate_csa": 4, "compress_rate_hca": 128, "swiglu_limit": 10}},

  "_gpt": {"fixed": {"family": "gpt"}, "numbers": {"norm_epsilon": "layer_norm_epsilon"}, "flags": {"tied_embeddings": "tie_word_embeddings"},
    "sizes": {"hidden": "hidden_size", "heads": "num_attention_heads", "vocab": "vocab_size"},
    "traits": {"full_attention": {"mixer": "attention", "name": "global"}, "dense": {"mlp": "dense", "name": "dense"}},
    "aliases": {"n_layer": "num_hidden_layers", "n_head": "num_attention_heads", "n_embd": "hidden_size", "n_embed": "hidden_size"},
    "defaults": {"layer_norm_epsilon": 1e-5, "tie_word_embeddings": true, "hidden_act": "gelu_new"}},
  "gpt2": {"base": "_gpt", "sizes": {"max_positions": "max_position_embeddings"}, "optional_sizes": {"ffn_hidden": "n_inner"},
    "aliases": {"n_positions": "max_position_embeddings", "activation_function": "hidden_act"},
    "ignores": ["n_ctx", "n_special", "summary_*", "scale_attn_*", "reorder_and_upcast_attn"],
    "defaults": {"vocab_size": 50257, "max_position_embeddings": 1024, "hidden_size": 768, "num_hidden_layers": 12,
      "num_attention_heads": 12, "resid_pdrop": 0.1, "attn_pdrop": 0.1}},
  "gpt_neox": {"base": "_gpt", "fixed": {"positions": "rope"}, "sizes": {"ffn_hidden": "intermediate_size"},
    "flags": {"qkv_bias": "attention_bias", "out_bias": "attention_bias"},
    "switches": {"parallel_block": "use_parallel_residual", "separate_norms": "use_parallel_residual"},
    "numbers": {"norm_epsilon": "layer_norm_eps", "rope.theta": "rope_theta", "rope.fraction": "partial_rotary_factor"},
    "aliases": {"rotary_pct": "partial_rotary_factor", "rotary_emb_base": "rope_theta"},
    "defaults": {"vocab_size": 50432, "hidden_size": 6144, "intermediate_size": 24576, "num_hidden_layers": 44, "num_attention_heads": 64,
      "max_position_embeddings": 2048, "hidden_act": "gelu", "layer_norm_eps": 1e-5, "rope_theta": 10000, "partial_rotary_factor": 0.25,
      "tie_word_embeddings": false, "attention_bias": true, "use_parallel_residual": true}},
  "bloom": {"base": "_gpt", "fixed": {"positions": "alibi", "embedding_norm": "true"},
    "only": {"apply_residual_connection_post_layernorm": [false]}, "ignores": ["*_fusion", "skip_bias_add*", "offset_alibi"],
    "defaults": {"vocab_size": 250880, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 8}}
})";

/// Multimodal models: the family of the `text_config` if that names none, whether the head is tied
/// if neither level says, and how the `vision_config` is read, if it is.
inline constexpr const char* wrappers = R"({
  "gemma3": {"text": "gemma3_text", "tied": true},
  "gemma4": {"text": "gemma4_text", "tied": true},
  "llama4": {"text": "llama4_text"},
  "mistral3": {"text": "mistral", "tied": true},
  "kimi_k25": {"text": "deepseek_v3", "tied": true},
  "qwen3_5": {"text": "qwen3_5_text", "vision": {
    "sizes": {"vision.layers": "depth", "vision.hidden": "hidden_size", "vision.ffn_hidden": "intermediate_size", "vision.heads": "num_heads",
      "vision.patch_values": "in_channels*temporal_patch_size*patch_size*patch_size",
      "vision.merged_patches": "spatial_merge_size*spatial_merge_size", "vision.positions": "num_position_embeddings"},
    "aliases": {"num_attention_heads": "num_heads", "in_chans": "in_channels"},
    "defaults": {"depth": 27, "hidden_size": 1152, "intermediate_size": 4304, "num_heads": 16, "in_channels": 3,
      "temporal_patch_size": 2, "patch_size": 16, "spatial_merge_size": 2, "num_position_embeddings": 2304}}},
  "qwen3_5_moe": {"base": "qwen3_5", "text": "qwen3_5_moe_text"},
  "qwen3_vl": {"base": "qwen3_5", "text": "qwen3_vl_text",
    "vision": {"lists": {"vision.deepstack_layers": "deepstack_visual_indexes"}, "defaults": {"deepstack_visual_indexes": [8, 16, 24]}}},
  "qwen3_vl_moe": {"base": "qwen3_vl", "text": "qwen3_vl_moe_text"},
  "qwen2_5_vl": {"base": "qwen3_5", "text": "qwen2_5_vl_text", "vision": {
    "fixed": {"vision.gated_mlp": "true", "vision.norm": "rmsnorm", "vision.patch_bias": "false"},
    "sizes": {"vision.positions": null, "vision.window": "window_size*window_size/patch_size/patch_size"},
    "lists": {"vision.full_layers": "fullatt_block_indexes"},
    "defaults": {"depth": 32, "hidden_size": 3584, "intermediate_size": 3420, "patch_size": 14, "window_size": 112,
      "fullatt_block_indexes": [7, 15, 23, 31]}}}
})";
// clang-format on

/// An unread field refuses the file if a word of its name is one of these.
inline constexpr const char* shape_words =
    "size dim dims rank width layer layers head heads expert experts moe window chunk mtp nextn "
    "mamba ssm conv kernel bias norm layernorm shared sharing share parallel gate gated gating "
    "sink "
    "sinks kv qk qkv attn attention mlp ffn latent intermediate hidden alibi topk glu residual";

/// Unless it matches one of these, which are constants, or settings of loading and generation.
inline constexpr const char* costless_fields =
    "*_eps *_epsilon *_dropout *_dropout_prob *_pdrop *_dtype *_in_fp32 *_scale *_scalar "
    "*_multiplier "
    "*_coef *_noise *_theta *_interleave *_interleaved *_implementation *_implementation_autoset "
    "*_token_id *_ngram_size use_flash_att* chunk_size_feed_forward ep_size hidden_act* output_* "
    "hidden_states_* pruned_heads top_k topk_method topk_group norm_topk_prob unsloth_* "
    "*_block_size "
    "max_window_layers use_sliding_window";

/// transformers ignores these in the families that don't read them. A model's own code may not.
inline constexpr const char* dormant_fields =
    "sliding_window layer_types attention_bias mlp_bias lm_head_bias";

}  // namespace stepcast::hugging_face
