#include "formats/hugging_face_defaults.h"

namespace stepcast {
namespace {

/// The defaults of the config classes in transformers 5.17. All but `gpt2` start from `llama`'s.
/// `scoring_func` and `topk_method` name what DeepSeek's routers do there.
const nlohmann::ordered_json& class_defaults() {
  static const auto defaults = nlohmann::ordered_json::parse(R"({
    "llama": {"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008,
      "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 2048,
      "rms_norm_eps": 1e-6, "rope_theta": 10000},
    "mistral": {"intermediate_size": 14336, "num_key_value_heads": 8,
      "max_position_embeddings": 131072, "sliding_window": 4096},
    "mixtral": {"intermediate_size": 14336, "num_key_value_heads": 8,
      "max_position_embeddings": 131072, "rms_norm_eps": 1e-5, "rope_theta": 1000000,
      "num_local_experts": 8, "num_experts_per_tok": 2, "router_aux_loss_coef": 0.001},
    "qwen2": {"vocab_size": 151936, "intermediate_size": 22016, "num_key_value_heads": 32,
      "max_position_embeddings": 32768, "sliding_window": 4096, "max_window_layers": 28},
    "qwen3": {"vocab_size": 151936, "intermediate_size": 22016, "num_key_value_heads": 32,
      "head_dim": 128, "max_position_embeddings": 32768, "sliding_window": 4096,
      "max_window_layers": 28},
    "qwen3_moe": {"vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 6144,
      "num_hidden_layers": 24, "num_key_value_heads": 4, "max_position_embeddings": 32768,
      "sliding_window": 4096, "moe_intermediate_size": 768, "num_experts": 128,
      "num_experts_per_tok": 8, "router_aux_loss_coef": 0.001},
    "deepseek_v2": {"vocab_size": 102400, "kv_lora_rank": 512, "q_lora_rank": 1536,
      "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128, "n_routed_experts": 64,
      "n_shared_experts": 2, "moe_intermediate_size": 1407, "first_k_dense_replace": 0,
      "routed_scaling_factor": 1, "scoring_func": "softmax", "topk_method": "greedy"},
    "deepseek_v3": {"vocab_size": 129280, "hidden_size": 7168, "intermediate_size": 18432,
      "num_hidden_layers": 61, "num_attention_heads": 128, "max_position_embeddings": 4096,
      "kv_lora_rank": 512, "q_lora_rank": 1536, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64,
      "v_head_dim": 128, "n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8,
      "moe_intermediate_size": 2048, "first_k_dense_replace": 3, "num_nextn_predict_layers": 1,
      "routed_scaling_factor": 2.5, "n_group": 8, "topk_group": 4, "norm_topk_prob": true,
      "scoring_func": "sigmoid", "topk_method": "noaux_tc"},
    "gpt2": {"vocab_size": 50257, "n_positions": 1024, "n_embd": 768, "n_layer": 12, "n_head": 12,
      "activation_function": "gelu_new", "resid_pdrop": 0.1, "attn_pdrop": 0.1,
      "layer_norm_epsilon": 1e-5, "tie_word_embeddings": true}
  })");
  return defaults;
}

/// A class's `attribute_map`.
struct FieldAlias {
  std::string_view type;
  const char* alias;
  const char* field;
};

constexpr std::array<FieldAlias, 9> field_aliases{{
    {"mixtral", "num_experts", "num_local_experts"},
    {"qwen3_moe", "num_local_experts", "num_experts"},
    {"deepseek_v2", "num_experts", "n_routed_experts"},
    {"deepseek_v3", "num_local_experts", "n_routed_experts"},
    {"deepseek_v3", "num_mtp_layers", "num_nextn_predict_layers"},
    {"gpt2", "hidden_size", "n_embd"},
    {"gpt2", "max_position_embeddings", "n_positions"},
    {"gpt2", "num_attention_heads", "n_head"},
    {"gpt2", "num_hidden_layers", "n_layer"},
}};

/// transformers 4 writes `rope_scaling`, and 5 `rope_parameters`.
void lift_rope_fields(nlohmann::json& config) {
  nlohmann::json rope = config.value("rope_scaling", nlohmann::json());
  if (rope.empty()) rope = config.value("rope_parameters", nlohmann::json());
  if (!rope.is_object()) return;
  if (rope.contains("type")) rope.emplace("rope_type", nlohmann::json(rope.at("type")));
  if (config.contains("original_max_position_embeddings"))
    rope.erase("original_max_position_embeddings");
  rope.erase("model_type");
  config.update(rope);
}

}  // namespace

std::vector<std::string> hugging_face_types() {
  std::vector<std::string> types;
  for (const auto& entry : class_defaults().items()) types.push_back(entry.key());
  return types;
}

nlohmann::json with_transformers_defaults(nlohmann::json config) {
  const std::string type = config.at("model_type");
  for (const auto& [its_type, alias, field] : field_aliases) {
    if (its_type == type && config.contains(alias)) config[field] = config.at(alias);
  }
  lift_rope_fields(config);
  for (const std::string& from : {type, type == "gpt2" ? type : "llama"}) {
    for (const auto& entry : class_defaults().at(from).items())
      config.emplace(entry.key(), nlohmann::json::parse(entry.value().dump()));
  }
  return config;
}

}  // namespace stepcast
