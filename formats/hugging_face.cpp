#include "formats/hugging_face.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "formats/hugging_face_defaults.h"
#include "formats/json_text.h"

namespace stepcast {
namespace {

using Json = nlohmann::json;

constexpr int largest_size = 1 << 30;

class ModelConfigReader {
 public:
  ModelConfigReader(const std::string& text, const std::string& source)
      : text_(text), source_(source), json_(parse_json(text, source)) {}

  Imported read() && {
    if (!has("model_type")) {
      throw InputError(Location{source_},
                       "model_type is missing, so this is no Hugging Face config.");
    }
    require_among("model_type", hugging_face_types());
    const std::string type = json_.at("model_type");
    json_ = with_transformers_defaults(std::move(json_));
    require_language_model();
    if (type == "gpt2") {
      read_gpt2();
    } else {
      read_llama_like(type);
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool has(const std::string& field) const {
    return json_.contains(field) && !json_.at(field).is_null();
  }

  [[nodiscard]] Location place(const std::string& field) const {
    const std::size_t at = text_.find('"' + field + '"');
    return {source_, at == std::string::npos ? 0 : line_at(text_, at)};
  }

  [[nodiscard]] InputError error(const std::string& field, const std::string& cause) const {
    return {place(field),
            fmt::format("{} is {}, {}", field, excerpt(json_.at(field).dump()), cause)};
  }

  [[nodiscard]] int size(const std::string& field, int least = 1, int most = largest_size) const {
    if (!has(field)) throw InputError(place(field), field + " is missing. Add it.");
    const Json& value = json_.at(field);
    if (value.is_number() && value >= least && value <= most && value == value.get<int>())
      return value;
    throw error(field, fmt::format("but it must be a whole number from {} to {}.", least, most));
  }

  [[nodiscard]] bool flag(const std::string& field, bool fallback = false) const {
    if (!has(field)) return fallback;
    if (!json_.at(field).is_boolean()) throw error(field, "but it must be true or false.");
    return json_.at(field);
  }

  [[nodiscard]] double number(const std::string& field) const {
    if (!has(field)) return 0;
    if (!json_.at(field).is_number()) throw error(field, "but it must be a number.");
    return json_.at(field);
  }

  [[nodiscard]] bool is(const std::string& field, const char* text) const {
    return has(field) && json_.at(field) == text;
  }

  void require_among(const std::string& field, const std::vector<std::string>& names) const {
    if (!has(field)) return;
    const Json& value = json_.at(field);
    if (value.is_string() && contains(names, value.get<std::string>())) return;
    throw error(field, "which is not modelled. Only " + one_of(names) + " can be read.");
  }

  void require_language_model() const {
    for (const char* tower : {"vision_config", "audio_config"}) {
      if (has(tower)) throw error(tower, "but multimodal models are not modelled.");
    }
    if (flag("add_cross_attention")) throw error("add_cross_attention", "which is not modelled.");
    if (!has("architectures")) return;
    for (const Json& each : json_.at("architectures")) {
      const std::string name = each.is_string() ? each.get<std::string>() : "";
      if (name.ends_with("CausalLM") || name.ends_with("LMHeadModel")) continue;
      throw error("architectures", "but only causal language models are modelled.");
    }
  }

  template <class Value>
  void set(const std::string& key, const Value& value, const std::string& field) {
    result_.set({"model." + key, fmt::format("{}", value), place(field)});
  }
  void copy(const std::string& key, const std::string& field) { set(key, size(field), field); }
  void copy_if_given(const std::string& key, const std::string& field) {
    if (has(field)) copy(key, field);
  }
  void copy_number(const std::string& key, const std::string& field) {
    if (has(field)) set(key, number(field), field);
  }

  void read_dropout(double residual, const std::string& attention_field) {
    const double attention = number(attention_field);
    set("dropout", residual > 0, attention_field);
    if (residual > 0 && residual != 0.1) set("hidden_dropout", residual, "resid_pdrop");
    if (attention != (residual > 0 ? 0.1 : 0)) set("attention_dropout", attention, attention_field);
    if ((residual > 0) == (attention > 0)) return;
    result_.unmodelled.push_back(attention_field + ", as dropout is everywhere or nowhere");
  }

  void read_gpt2() {
    require_among("activation_function", {"gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh"});
    set("family", "gpt", "model_type");
    copy("layers", "n_layer");
    copy("hidden", "n_embd");
    copy_if_given("ffn_hidden", "n_inner");
    copy("heads", "n_head");
    copy("vocab", "vocab_size");
    copy("max_positions", "n_positions");
    set("tied_embeddings", flag("tie_word_embeddings", true), "tie_word_embeddings");
    read_dropout(number("resid_pdrop"), "attn_pdrop");
    copy_number("norm_epsilon", "layer_norm_epsilon");
    set("gelu", is("activation_function", "gelu") ? "exact" : "tanh", "activation_function");
    if (!flag("scale_attn_weights", true) || flag("scale_attn_by_inverse_layer_idx"))
      result_.unmodelled.emplace_back("another scale of the attention scores than the usual one");
  }

  void read_llama_like(const std::string& type) {
    require_among("hidden_act", {"silu", "swish"});
    const int layers = size("num_hidden_layers", 1, most_model_layers);
    set("family", "llama", "model_type");
    copy("layers", "num_hidden_layers");
    copy("hidden", "hidden_size");
    copy("ffn_hidden", "intermediate_size");
    copy("heads", "num_attention_heads");
    copy("vocab", "vocab_size");
    set("tied_embeddings", flag("tie_word_embeddings"), "tie_word_embeddings");
    read_dropout(0, "attention_dropout");
    read_biases(type);
    copy_number("norm_epsilon", "rms_norm_eps");
    read_rope();
    if (type.starts_with("deepseek")) return read_deepseek(layers);

    copy_if_given("kv_heads", "num_key_value_heads");
    copy_if_given("head_dim", "head_dim");
    if (type.starts_with("qwen3")) set("qk_norm", true, "model_type");
    read_window(type, layers);
    if (type == "qwen3_moe") read_qwen_experts(layers);
    if (type == "mixtral") {
      copy("experts", "num_local_experts");
      copy("top_k", "num_experts_per_tok");
      copy_number("router.aux_loss", "router_aux_loss_coef");
    }
  }

  /// Not every class heeds the two fields.
  void read_biases(const std::string& type) {
    if (type == "qwen2") return set("qkv_bias", true, "model_type");
    const bool attention = type != "mistral" && type != "mixtral" && flag("attention_bias");
    const bool mlp = (type == "llama" || type == "deepseek_v2") && flag("mlp_bias");
    if (attention != mlp) {
      throw error(mlp ? "mlp_bias" : "attention_bias",
                  "but biases on only one of attention and the MLP are not modelled.");
    }
    if (mlp) set("biases", true, "mlp_bias");
  }

  void read_rope() {
    copy_number("rope.theta", "rope_theta");
    if (!has("rope_type") || is("rope_type", "default")) return;
    const std::vector<const char*> kinds{"linear", "llama3", "yarn", "dynamic", "longrope"};
    const auto kind = std::ranges::find_if(kinds, [&](auto name) { return is("rope_type", name); });
    if (kind == kinds.end()) {
      result_.unmodelled.push_back("the rope_type " + excerpt(json_.at("rope_type").dump()));
      return;
    }
    set("rope.scaling", *kind, "rope_type");
    copy_number("rope.factor", "factor");
    if (is("rope_type", "llama3") || is("rope_type", "yarn")) read_rope_stretch();
  }

  void read_rope_stretch() {
    const std::string original = has("original_max_position_embeddings")
                                     ? "original_max_position_embeddings"
                                     : "max_position_embeddings";
    copy("rope.original_positions", original);
    if (!has("factor"))
      set("rope.factor", number("max_position_embeddings") / size(original), original);
    for (const std::string field :
         {"low_freq_factor", "high_freq_factor", "beta_fast", "beta_slow", "attention_factor"})
      copy_number("rope." + field, field);
    if (has("truncate")) set("rope.truncate", flag("truncate"), "truncate");
    // transformers takes the two only together.
    if (number("mscale") == 0 || number("mscale_all_dim") == 0) return;
    copy_number("rope.mscale", "mscale");
    copy_number("rope.mscale_all_dim", "mscale_all_dim");
  }

  void read_window(const std::string& type, int layers) {
    if (type == "llama" || (type.starts_with("qwen") && !flag("use_sliding_window"))) return;
    if (!has("sliding_window") || is("sliding_window", "Infinity")) return;
    std::string field = "max_window_layers";
    int full_layers = 0;
    // The classes with experts put their window in every layer, whatever these fields say.
    if (has("layer_types") && type != "qwen3_moe" && type != "mixtral") {
      field = "layer_types";
      for (const Json& kind : json_.at(field)) full_layers += kind == "full_attention" ? 1 : 0;
    } else if (type == "qwen2" || type == "qwen3") {
      full_layers = size(field, -1);
    }
    if (full_layers >= layers) return;
    if (full_layers > 0) throw error(field, "but a window in only some layers is not modelled.");
    copy("sliding_window", "sliding_window");
  }

  void set_expert_layers(const std::vector<bool>& has_experts, const std::string& field) {
    const ExpertLayers rule =
        at_location(place(field), [&] { return fit_expert_layers(has_experts, field); });
    if (rule.dense > 0) set("dense_layers", rule.dense, field);
    if (rule.period > 1) set("expert_layer_period", rule.period, field);
  }

  void read_qwen_experts(int layers) {
    if (size("num_experts", 0) == 0) return;
    copy("experts", "num_experts");
    set("router.normalize", flag("norm_topk_prob"), "norm_topk_prob");
    copy_number("router.aux_loss", "router_aux_loss_coef");
    copy("top_k", "num_experts_per_tok");
    copy("expert_ffn_hidden", "moe_intermediate_size");
    const int step = has("decoder_sparse_step") ? size("decoder_sparse_step") : 1;
    const Json dense = json_.value("mlp_only_layers", Json());
    std::vector<bool> has_experts(layers);
    for (int layer = 0; layer < layers; ++layer) {
      has_experts[layer] =
          (layer + 1) % step == 0 && std::find(dense.begin(), dense.end(), layer) == dense.end();
    }
    set_expert_layers(has_experts, dense.empty() ? "decoder_sparse_step" : "mlp_only_layers");
  }

  void read_deepseek_router() {
    require_among("scoring_func", {"softmax", "sigmoid"});
    set("router.score", is("scoring_func", "sigmoid") ? "sigmoid" : "softmax", "scoring_func");
    set("router.normalize", flag("norm_topk_prob"), "norm_topk_prob");
    copy_number("router.scale", "routed_scaling_factor");
    if (is("topk_method", "noaux_tc")) set("router.bias", true, "topk_method");
    if (!is("topk_method", "greedy") && has("n_group") && size("n_group") > 1) {
      copy("router.groups", "n_group");
      copy("router.top_groups", "topk_group");
    }
    copy_number("router.aux_loss", "aux_loss_alpha");
    if (flag("seq_aux")) set("router.balancing", "seq_aux_loss", "seq_aux");
  }

  void read_deepseek(int layers) {
    copy("head_dim", "qk_nope_head_dim");
    copy("kv_lora_rank", "kv_lora_rank");
    copy_if_given("q_lora_rank", "q_lora_rank");
    copy("rope_head_dim", "qk_rope_head_dim");
    copy("v_head_dim", "v_head_dim");
    const std::string extra = "num_nextn_predict_layers";
    if (has(extra)) set("mtp_layers", size(extra, 0), extra);
    const int dense = std::max(size("first_k_dense_replace", -1), 0);
    if (!has("n_routed_experts") || dense >= layers) return;

    copy("experts", "n_routed_experts");
    copy("top_k", "num_experts_per_tok");
    copy("expert_ffn_hidden", "moe_intermediate_size");
    if (const std::int64_t shared = has("n_shared_experts") ? size("n_shared_experts", 0) : 0;
        shared > 0) {
      set("shared_expert_ffn_hidden", shared * size("moe_intermediate_size"), "n_shared_experts");
    }
    read_deepseek_router();
    const int period = has("moe_layer_freq") ? size("moe_layer_freq") : 1;
    std::vector<bool> has_experts(layers);
    for (int layer = dense; layer < layers; ++layer) has_experts[layer] = layer % period == 0;
    set_expert_layers(has_experts, "first_k_dense_replace");
  }

  const std::string& text_;
  const std::string& source_;
  Json json_;
  Imported result_;
};

}  // namespace

bool is_hugging_face(const std::string& text) {
  // It may open with a comment, or with a Markdown fence that its reader will name.
  const std::string opening = trimmed(text).substr(0, 2);
  const bool is_json =
      opening.starts_with('{') || opening == "//" || opening == "/*" || opening == "``";
  return is_json && text.find('{') != std::string::npos &&
         (text.find("\"model_type\"") != std::string::npos ||
          text.find("\"architectures\"") != std::string::npos);
}

Imported read_hugging_face(const std::string& text, const std::string& source) {
  return ModelConfigReader(text, source).read();
}

}  // namespace stepcast
