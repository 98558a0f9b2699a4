#include "formats/hugging_face.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "formats/hugging_face_families.h"
#include "formats/json_text.h"

namespace stepcast {
namespace {

using Json = nlohmann::json;

/// The family, with what it inherits from its base.
Json resolved_family(const Json& families, const std::string& type) {
  const Json& own = families.at(type);
  Json family = own.contains("base") ? resolved_family(families, own.at("base")) : Json();
  family.merge_patch(own);
  return family;
}

/// Moves RoPE's fields to the top level. transformers 4 writes `rope_scaling`, and 5
/// `rope_parameters`.
void flatten_rope_fields(Json& config) {
  Json rope = config.value("rope_scaling", Json());
  if (rope.empty()) rope = config.value("rope_parameters", Json());
  if (!rope.is_object()) return;
  if (rope.contains("type")) rope.emplace("rope_type", Json(rope.at("type")));
  if (config.contains("original_max_position_embeddings"))
    rope.erase("original_max_position_embeddings");
  rope.erase("model_type");
  config.update(rope);
}

Json::object_t members_of(const Json& object, const char* name) {
  return object.value(name, Json::object_t());
}

class ModelConfigReader {
 public:
  ModelConfigReader(const std::string& text, const std::string& source)
      : text_(text), source_(source), json_(parse_json(text, source)) {}

  Imported read() && {
    if (!has("model_type"))
      throw InputError({source_}, "model_type is missing, so this is no Hugging Face config.");
    static const Json families = Json::parse(hugging_face_families);
    std::vector<std::string> types;
    for (const auto& family : families.items()) types.push_back(family.key());
    require_among("model_type", types);
    family_ = resolved_family(families, json_.at("model_type"));
    for (const auto& [alias, field] : members_of(family_, "aliases")) {
      if (json_.contains(alias)) json_[field.get<std::string>()] = json_.at(alias);
    }
    flatten_rope_fields(json_);
    for (const auto& [field, value] : members_of(family_, "defaults")) json_.emplace(field, value);
    require_language_model();
    apply(family_);
    is("model_type", "gpt2") ? read_gpt2() : read_llama_like();
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool has(const std::string& field) const {
    return json_.contains(field) && !json_.at(field).is_null();
  }

  [[nodiscard]] Location location_of(const std::string& field) const {
    const std::size_t at = text_.find('"' + field + '"');
    return {source_, at == std::string::npos ? 0 : line_at(text_, at)};
  }

  [[nodiscard]] InputError error(const std::string& field, const std::string& cause) const {
    return {location_of(field),
            fmt::format("{} is {}, {}", field, excerpt(json_.at(field).dump()), cause)};
  }

  [[nodiscard]] int size(const std::string& field, int min = 1, int max = 1 << 30) const {
    if (!has(field)) throw InputError(location_of(field), field + " is missing. Add it.");
    const Json& value = json_.at(field);
    if (value.is_number() && value >= min && value <= max && value == value.get<int>())
      return value;
    throw error(field, fmt::format("but it must be a whole number from {} to {}.", min, max));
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
    result_.set({"model." + key, fmt::format("{}", value), location_of(field)});
  }
  void copy(const std::string& key, const std::string& field) { set(key, size(field), field); }
  void copy_number(const std::string& key, const std::string& field) {
    if (has(field)) set(key, number(field), field);
  }

  void apply(const Json& mapping) {
    for (const auto& [key, value] : members_of(mapping, "fixed"))
      set(key, value.get<std::string>(), "model_type");
    for (const auto& [key, field] : members_of(mapping, "sizes")) copy(key, field);
    for (const auto& [key, field] : members_of(mapping, "optional_sizes")) {
      if (has(field)) copy(key, field);
    }
    for (const auto& [key, field] : members_of(mapping, "numbers")) copy_number(key, field);
    for (const auto& [key, field] : members_of(mapping, "flags")) set(key, flag(field), field);
  }
  [[nodiscard]] bool honours(const char* field) const {
    return contains(family_.at("honours").get<std::vector<std::string>>(), field);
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
    set("tied_embeddings", flag("tie_word_embeddings", true), "tie_word_embeddings");
    read_dropout(number("resid_pdrop"), "attn_pdrop");
    set("gelu", is("activation_function", "gelu") ? "exact" : "tanh", "activation_function");
    if (!flag("scale_attn_weights", true) || flag("scale_attn_by_inverse_layer_idx"))
      result_.unmodelled.emplace_back("another scale of the attention scores than the usual one");
  }

  void read_llama_like() {
    require_among("hidden_act", {"silu", "swish"});
    const int layers = size("num_hidden_layers", 1, max_model_layers);
    read_dropout(0, "attention_dropout");
    read_biases();
    read_rope();
    if (honours("sliding_window")) read_window(layers);
    if (!family_.contains("experts")) return;
    family_["experts"]["rule"] == "qwen" ? read_qwen_experts(layers) : read_deepseek(layers);
  }

  void read_biases() {
    const bool attention = honours("attention_bias") && flag("attention_bias");
    const bool mlp = honours("mlp_bias") && flag("mlp_bias");
    if (attention != mlp) {
      throw error(mlp ? "mlp_bias" : "attention_bias",
                  "but biases on only one of attention and the MLP are not modelled.");
    }
    if (mlp) set("biases", true, "mlp_bias");
  }

  void read_rope() {
    if (!has("rope_type") || is("rope_type", "default")) return;
    const Json& kind = json_.at("rope_type");
    if (!contains(Json::array_t{"linear", "llama3", "yarn", "dynamic", "longrope"}, kind))
      return result_.unmodelled.push_back("the rope_type " + excerpt(kind.dump()));
    set("rope.scaling", kind.get<std::string>(), "rope_type");
    copy_number("rope.factor", "factor");
    if (kind != "llama3" && kind != "yarn") return;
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
    // transformers uses these two only together.
    if (number("mscale") == 0 || number("mscale_all_dim") == 0) return;
    copy_number("rope.mscale", "mscale");
    copy_number("rope.mscale_all_dim", "mscale_all_dim");
  }

  void read_window(int layers) {
    if (honours("use_sliding_window") && !flag("use_sliding_window")) return;
    if (!has("sliding_window") || is("sliding_window", "Infinity")) return;
    std::string field = "max_window_layers";
    int full_layers = 0;
    if (honours("layer_types") && has("layer_types")) {
      field = "layer_types";
      for (const Json& kind : json_.at(field)) full_layers += kind == "full_attention" ? 1 : 0;
    } else if (honours("max_window_layers")) {
      full_layers = size(field, -1);
    }
    if (full_layers >= layers) return;
    if (full_layers > 0) throw error(field, "but a window in only some layers is not modelled.");
    copy("sliding_window", "sliding_window");
  }

  void set_expert_layers(const std::vector<bool>& has_experts, const std::string& field) {
    const ExpertLayers rule =
        at_location(location_of(field), [&] { return fit_expert_layers(has_experts, field); });
    if (rule.dense > 0) set("dense_layers", rule.dense, field);
    if (rule.period > 1) set("expert_layer_period", rule.period, field);
  }

  void read_qwen_experts(int layers) {
    if (size("num_experts", 0) == 0) return;
    apply(family_["experts"]);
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
    if (is("topk_method", "noaux_tc")) set("router.bias", true, "topk_method");
    if (!is("topk_method", "greedy") && has("n_group") && size("n_group") > 1) {
      copy("router.groups", "n_group");
      copy("router.top_groups", "topk_group");
    }
    if (flag("seq_aux")) set("router.balancing", "seq_aux_loss", "seq_aux");
  }

  void read_deepseek(int layers) {
    const std::string extra = "num_nextn_predict_layers";
    if (has(extra)) set("mtp_layers", size(extra, 0), extra);
    const int dense = std::max(size("first_k_dense_replace", -1), 0);
    if (!has("n_routed_experts") || dense >= layers) return;
    apply(family_["experts"]);
    const std::int64_t shared = has("n_shared_experts") ? size("n_shared_experts", 0) : 0;
    if (shared > 0)
      set("shared_expert_ffn_hidden", shared * size("moe_intermediate_size"), "n_shared_experts");
    read_deepseek_router();
    const int period = has("moe_layer_freq") ? size("moe_layer_freq") : 1;
    std::vector<bool> has_experts(layers);
    for (int layer = dense; layer < layers; ++layer) has_experts[layer] = layer % period == 0;
    set_expert_layers(has_experts, "first_k_dense_replace");
  }

  const std::string& text_;
  const std::string& source_;
  Json json_;
  Json family_;
  Imported result_;
};

}  // namespace

bool is_hugging_face(const std::string& text) {
  // It may open with a comment, or with a Markdown fence that the reader's message will name.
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
