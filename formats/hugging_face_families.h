#pragma once

namespace stepcast {

/// How each `model_type` is read. A family is a JSON merge patch on the one named by its `base`.
///
///   defaults, aliases   Its config class's defaults and `attribute_map`, in transformers 5.17.
///                       `scoring_func` and `topk_method` name what DeepSeek's routers do there.
///   fixed               Values of `model.*` keys.
///   sizes, optional_sizes, numbers, flags
///                       From `model.*` keys to the fields that give them.
///   honours             The fields of biases and windows that its modelling code reads.
///   experts             More such mappings, which apply if its `rule` finds layers with experts.
inline constexpr const char* hugging_face_families = R"({
  "llama": {"fixed": {"family": "llama"}, "honours": ["attention_bias", "mlp_bias"],
    "sizes": {"layers": "num_hidden_layers", "hidden": "hidden_size", "vocab": "vocab_size",
      "ffn_hidden": "intermediate_size", "heads": "num_attention_heads"},
    "optional_sizes": {"kv_heads": "num_key_value_heads", "head_dim": "head_dim"},
    "numbers": {"norm_epsilon": "rms_norm_eps", "rope.theta": "rope_theta"},
    "flags": {"tied_embeddings": "tie_word_embeddings"},
    "defaults": {"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008,
      "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 2048,
      "rms_norm_eps": 1e-6, "rope_theta": 10000}},
  "mistral": {"base": "llama", "honours": ["sliding_window", "layer_types"],
    "defaults": {"intermediate_size": 14336, "num_key_value_heads": 8,
      "max_position_embeddings": 131072, "sliding_window": 4096}},
  "mixtral": {"base": "mistral", "honours": ["sliding_window"],
    "sizes": {"experts": "num_local_experts", "top_k": "num_experts_per_tok"},
    "numbers": {"router.aux_loss": "router_aux_loss_coef"},
    "aliases": {"num_experts": "num_local_experts"},
    "defaults": {"sliding_window": null, "rms_norm_eps": 1e-5, "rope_theta": 1000000,
      "num_local_experts": 8, "num_experts_per_tok": 2, "router_aux_loss_coef": 0.001}},
  "qwen2": {"base": "llama", "fixed": {"qkv_bias": "true"},
    "honours": ["sliding_window", "use_sliding_window", "layer_types", "max_window_layers"],
    "defaults": {"vocab_size": 151936, "intermediate_size": 22016, "num_key_value_heads": 32,
      "max_position_embeddings": 32768, "sliding_window": 4096, "max_window_layers": 28}},
  "qwen3": {"base": "qwen2", "fixed": {"qkv_bias": null, "qk_norm": "true"},
    "honours": ["attention_bias", "sliding_window", "use_sliding_window", "layer_types",
      "max_window_layers"],
    "defaults": {"head_dim": 128}},
  "qwen3_moe": {"base": "qwen3",
    "honours": ["attention_bias", "sliding_window", "use_sliding_window"],
    "experts": {"rule": "qwen", "flags": {"router.normalize": "norm_topk_prob"},
      "sizes": {"experts": "num_experts", "top_k": "num_experts_per_tok",
        "expert_ffn_hidden": "moe_intermediate_size"},
      "numbers": {"router.aux_loss": "router_aux_loss_coef"}},
    "aliases": {"num_local_experts": "num_experts"},
    "defaults": {"hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 24,
      "num_key_value_heads": 4, "head_dim": null, "moe_intermediate_size": 768,
      "num_experts": 128, "num_experts_per_tok": 8, "router_aux_loss_coef": 0.001}},
  "deepseek_v2": {"base": "llama",
    "sizes": {"head_dim": "qk_nope_head_dim", "kv_lora_rank": "kv_lora_rank",
      "rope_head_dim": "qk_rope_head_dim", "v_head_dim": "v_head_dim"},
    "optional_sizes": {"kv_heads": null, "head_dim": null, "q_lora_rank": "q_lora_rank"},
    "experts": {"rule": "deepseek", "flags": {"router.normalize": "norm_topk_prob"},
      "sizes": {"experts": "n_routed_experts", "top_k": "num_experts_per_tok",
        "expert_ffn_hidden": "moe_intermediate_size"},
      "numbers": {"router.scale": "routed_scaling_factor", "router.aux_loss": "aux_loss_alpha"}},
    "aliases": {"num_experts": "n_routed_experts"},
    "defaults": {"vocab_size": 102400, "kv_lora_rank": 512, "q_lora_rank": 1536,
      "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128, "n_routed_experts": 64,
      "n_shared_experts": 2, "moe_intermediate_size": 1407, "first_k_dense_replace": 0,
      "routed_scaling_factor": 1, "scoring_func": "softmax", "topk_method": "greedy"}},
  "deepseek_v3": {"base": "deepseek_v2", "honours": ["attention_bias"],
    "aliases": {"num_experts": null, "num_local_experts": "n_routed_experts",
      "num_mtp_layers": "num_nextn_predict_layers"},
    "defaults": {"vocab_size": 129280, "hidden_size": 7168, "intermediate_size": 18432,
      "num_hidden_layers": 61, "num_attention_heads": 128, "max_position_embeddings": 4096,
      "n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8,
      "moe_intermediate_size": 2048, "first_k_dense_replace": 3, "num_nextn_predict_layers": 1,
      "routed_scaling_factor": 2.5, "n_group": 8, "topk_group": 4, "norm_topk_prob": true,
      "scoring_func": "sigmoid", "topk_method": "noaux_tc"}},
  "gpt2": {"fixed": {"family": "gpt"},
    "sizes": {"layers": "n_layer", "hidden": "n_embd", "heads": "n_head", "vocab": "vocab_size",
      "max_positions": "n_positions"},
    "optional_sizes": {"ffn_hidden": "n_inner"}, "numbers": {"norm_epsilon": "layer_norm_epsilon"},
    "aliases": {"hidden_size": "n_embd", "max_position_embeddings": "n_positions",
      "num_attention_heads": "n_head", "num_hidden_layers": "n_layer"},
    "defaults": {"vocab_size": 50257, "n_positions": 1024, "n_embd": 768, "n_layer": 12,
      "n_head": 12, "activation_function": "gelu_new", "resid_pdrop": 0.1, "attn_pdrop": 0.1,
      "layer_norm_epsilon": 1e-5}}
})";

}  // namespace stepcast
