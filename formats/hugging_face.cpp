#include "formats/hugging_face.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/integers.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "formats/hugging_face/families.h"
#include "formats/hugging_face/layer_lists.h"
#include "formats/imported_layers.h"
#include "formats/json_text.h"
#include "workload/layers/layer.h"

namespace stepcast {
namespace hugging_face {
namespace {

const Json& all_families() {
  static const Json table = Json::parse(families);
  return table;
}

/// An entry of a table, with what it inherits from its base. Null if there is none.
Json resolved_entry(const Json& table, const Json& name) {
  if (!name.is_string() || !table.contains(name)) return {};
  Json own = table.at(name.get<std::string>());
  Json entry = resolved_entry(table, own.value("base", Json()));
  if (entry.is_null()) return own;
  for (const Json& field : entry.value("ignores", Json::array())) own["ignores"].push_back(field);
  entry.merge_patch(own);
  return entry;
}

Json::object_t members_of(const Json& object, const char* name) {
  return object.value(name, Json::object_t());
}

/// The value of a mapping's source, as families.h describes it, and the field to blame. Absent if
/// a field is.
std::optional<std::pair<double, std::string>> evaluate(const Fields& config,
                                                       const std::string& source,
                                                       std::optional<int> least_size) {
  std::optional<std::pair<double, std::string>> result;
  for (const std::string& formula : split(source, "|")) {
    const std::vector<std::string> fields = split(formula, "*/");
    if (std::ranges::count_if(fields, [&](const auto& field) { return config.has(field); }) <
            length(fields) ||
        result)
      continue;
    const auto value = [&](const std::string& field) {
      return least_size ? config.size(field, *least_size) : config.number(field);
    };
    result = {value(fields[0]), fields[0]};
    std::size_t sign = 0;
    for (const std::string& field : std::span(fields).subspan(1)) {
      sign = formula.find_first_of("*/", sign + 1);
      result->first =
          formula[sign] == '*' ? result->first * value(field) : result->first / config.size(field);
    }
  }
  return result;
}

/// Values by their keys, which lack "model.".
std::vector<ImportedValue> apply_mapping(const Fields& config, const Json& mapping) {
  std::vector<ImportedValue> values;
  const auto set = [&](const std::string& key, const auto& value, const std::string& field) {
    values.push_back({key, fmt::to_string(value), config.location_of(field)});
  };
  for (const auto& [key, value] : members_of(mapping, "fixed"))
    set(key, value.get<std::string>(), "model_type");
  for (const auto& [key, source] : members_of(mapping, "sizes")) {
    const auto size = evaluate(config, source, 1);
    if (!size)
      throw InputError(config.location_of(source),
                       source.get<std::string>() + " is missing. Add it.");
    set(key, std::ceil(size->first), size->second);
  }
  for (const auto& [key, source] : members_of(mapping, "optional_sizes")) {
    const bool may_be_none = key == "mtp_layers" || key == "shared_expert_ffn_hidden";
    const auto size = evaluate(config, source, may_be_none ? 0 : 1);
    if (size && (size->first > 0 || key == "mtp_layers")) set(key, size->first, size->second);
  }
  for (const auto& [key, source] : members_of(mapping, "numbers")) {
    if (const auto number = evaluate(config, source, {})) set(key, number->first, number->second);
  }
  for (const auto& [key, field] : members_of(mapping, "flags")) set(key, config.flag(field), field);
  for (const auto& [key, field] : members_of(mapping, "switches")) {
    if (config.flag(field)) set(key, true, field);
  }
  return values;
}

/// Reads a language model.
class TextReader {
 public:
  TextReader(Fields config, Json family, Imported& result)
      : config_(std::move(config)), family_(std::move(family)), result_(result) {}

  /// `is_native` says whether transformers has the model's code, or the model brings its own.
  void read(bool is_native) {
    config_.complete(family_);
    for (const auto& [field, values] : members_of(family_, "only"))
      config_.require_among(field, values);
    if (config_.flag("add_cross_attention"))
      throw config_.error("add_cross_attention", "which is not modelled.");
    read_activation();
    for (const ImportedValue& value : apply_mapping(config_, family_))
      result_.set({"model." + value.key, value.text, value.where});
    if (config_.has("use_mtp") && !config_.flag("use_mtp")) set("mtp_layers", 0, "use_mtp");
    read_dropout();
    read_rope();
    read_layers();
    refuse_unread_shapes(is_native);
  }

 private:
  template <class Value>
  void set(const std::string& key, const Value& value, const std::string& field) {
    result_.set({"model." + key, fmt::format("{}", value), config_.location_of(field)});
  }
  void copy_number(const std::string& key, const std::string& field) {
    if (config_.has(field)) set(key, config_.number(field), field);
  }

  void read_activation() {
    const std::string field = config_.has("hidden_activation") ? "hidden_activation" : "hidden_act";
    config_.require_among(
        field, {"silu", "swish", "gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh", "relu2"});
    const std::string name = config_.has(field) ? config_.value(field).get<std::string>() : "silu";
    const bool is_gated =
        family_.at("fixed").at("family") == "llama" && !family_.at("fixed").contains("gated_mlp");
    std::string activation = name == "relu2" ? "squared-relu" : "silu";
    if (name.starts_with("gelu")) {
      activation = "gelu";
      set("gelu", name == "gelu" ? "exact" : "tanh", field);
    }
    if (activation != (is_gated ? "silu" : "gelu")) set("activation", activation, field);
  }

  void read_dropout() {
    const std::string residual_field =
        config_.has("resid_pdrop") ? "resid_pdrop" : "hidden_dropout";
    const std::string attention_field =
        config_.has("attn_pdrop") ? "attn_pdrop" : "attention_dropout";
    const double residual = config_.number(residual_field);
    const double attention = config_.number(attention_field);
    set("dropout", residual > 0, attention_field);
    if (residual > 0 && residual != 0.1) set("hidden_dropout", residual, residual_field);
    if (attention != (residual > 0 ? 0.1 : 0)) set("attention_dropout", attention, attention_field);
    if ((residual > 0) != (attention > 0))
      result_.unmodelled.push_back(attention_field + ", as dropout is everywhere or nowhere");
    if (!config_.flag("scale_attn_weights", true) ||
        config_.flag("scale_attn_by_inverse_layer_idx") || config_.has("attention_multiplier"))
      result_.unmodelled.emplace_back("another scale of the attention scores than the usual one");
    if (config_.has("attn_logit_softcapping"))
      result_.unmodelled.emplace_back(
          "attn_logit_softcapping, which runs inside attention's kernel");
  }

  void read_rope() {
    if (!config_.has("rope_type") || config_.is("rope_type", "default") ||
        config_.is("rope_type", "mrope"))
      return;
    const Json kind = config_.value("rope_type");
    if (!contains(Json::array_t{"linear", "llama3", "yarn", "dynamic", "longrope"}, kind))
      return result_.unmodelled.push_back("the rope_type " + excerpt(kind.dump()));
    set("rope.scaling", kind.get<std::string>(), "rope_type");
    copy_number("rope.factor", "factor");
    if (kind != "llama3" && kind != "yarn") return;
    const std::string original = config_.has("original_max_position_embeddings")
                                     ? "original_max_position_embeddings"
                                     : "max_position_embeddings";
    set("rope.original_positions", config_.size(original), original);
    if (!config_.has("factor"))
      set("rope.factor", config_.number("max_position_embeddings") / config_.size(original),
          original);
    for (const std::string field :
         {"low_freq_factor", "high_freq_factor", "beta_fast", "beta_slow", "attention_factor"})
      copy_number("rope." + field, field);
    if (config_.has("truncate")) set("rope.truncate", config_.flag("truncate"), "truncate");
    // transformers uses these two only together.
    if (config_.number("mscale") == 0 || config_.number("mscale_all_dim") == 0) return;
    copy_number("rope.mscale", "mscale");
    copy_number("rope.mscale_all_dim", "mscale_all_dim");
  }

  void read_router() {
    config_.require_among("scoring_func", {"softmax", "sigmoid", "sqrtsoftplus"});
    set("router.score",
        config_.has("scoring_func") ? config_.value("scoring_func").get<std::string>() : "softmax",
        "scoring_func");
    if (config_.is("topk_method", "noaux_tc")) set("router.bias", true, "topk_method");
    if (!config_.is("topk_method", "greedy") && config_.has("n_group") &&
        config_.size("n_group") > 1) {
      set("router.groups", config_.size("n_group"), "n_group");
      set("router.top_groups", config_.size("topk_group"), "topk_group");
    }
    if (config_.flag("seq_aux")) set("router.balancing", "seq_aux_loss", "seq_aux");
  }

  /// Adds a trait to a layer, and returns the name of its kind. `is_named` if layers differ in it.
  std::string add_trait(const std::string& name, const char* part, bool is_named,
                        ImportedLayer& layer) {
    if (name == "none") return name;
    const Json& trait = family_.at("traits").at(name);
    if (is_named)
      layer.name += (layer.name.empty() ? "" : "-") + trait.at("name").get<std::string>();
    for (const ImportedValue& value : apply_mapping(config_, trait)) {
      if (find_layer_key(value.key) != nullptr) {
        layer.keys[value.key] = value;
      } else {
        result_.set({"model." + value.key, value.text, value.where});
      }
    }
    if (trait.contains("reads_router")) read_router();
    return trait.at(part);
  }

  void read_layers() {
    const LayerList list = read_layer_list(config_, family_);
    set("layers", list.layers.size(), "num_hidden_layers");
    std::vector<LayerTraits> all = list.layers;
    const ImportedValue* mtp_layers = result_.find("model.mtp_layers");
    const bool has_mtp = mtp_layers != nullptr && mtp_layers->text != "0";
    if (has_mtp) all.push_back(list.mtp);
    const bool mixers_differ =
        std::ranges::count(all, all[0].mixer, &LayerTraits::mixer) < length(all);
    const bool mlps_differ = std::ranges::count(all, all[0].mlp, &LayerTraits::mlp) < length(all);

    std::map<std::pair<std::string, std::string>, ImportedLayer> types;
    std::vector<ImportedLayer> layers;
    for (const LayerTraits& traits : all) {
      const auto [entry, is_new] = types.try_emplace({traits.mixer, traits.mlp});
      ImportedLayer& type = entry->second;
      if (is_new) type.mixer = add_trait(traits.mixer, "mixer", mixers_differ, type);
      if (is_new) type.mlp = add_trait(traits.mlp, "mlp", mlps_differ, type);
      layers.push_back(type);
    }
    const std::optional<ImportedLayer> mtp = has_mtp ? std::optional(layers.back()) : std::nullopt;
    layers.resize(list.layers.size());
    set_layers(result_, layers, mtp, config_.location_of("num_hidden_layers"));
  }

  void refuse_unread_shapes(bool is_native) const {
    std::vector<std::string> harmless =
        split(fmt::format("{} {}", costless_fields, is_native ? dormant_fields : ""), " ");
    for (const Json& field : family_.value("ignores", Json::array())) harmless.push_back(field);
    // Those of traits that no layer has.
    for (const Json& source : family_.at("traits").flatten()) {
      if (source.is_string())
        std::ranges::copy(split(source.get<std::string>(), "|*/"), std::back_inserter(harmless));
    }
    const std::vector<std::string> words = split(shape_words, " ");
    for (const std::string& field : config_.unread()) {
      const std::vector<std::string> own = split(lowercase(field), "_");
      if (std::ranges::find_first_of(own, words) == own.end() ||
          std::ranges::any_of(harmless,
                              [&](const auto& glob) { return matches_glob(field, glob); }))
        continue;
      throw config_.error(field,
                          "which may change the model's shape, and is not understood for this kind "
                          "of model. If it changes nothing, remove it from a copy of the file.");
    }
  }

  Fields config_;
  Json family_;
  Imported& result_;
};

void read_tower(Fields tower, const Json& mapping, Imported& result) {
  tower.complete(mapping);
  for (const ImportedValue& value : apply_mapping(tower, mapping))
    result.set({"model." + value.key, value.text, value.where});
  for (const auto& [key, field] : members_of(mapping, "lists")) {
    std::vector<std::string> layers;
    for (const Json& layer : tower.list(field)) layers.push_back(layer.dump());
    if (!layers.empty())
      result.set({"model." + key, fmt::to_string(fmt::join(layers, ", ")), tower.location_of(field),
                  true});
  }
}

/// The name of the entry of `table` for one of the config's `architectures`, or null.
Json by_architecture(const Fields& config, const Json& table) {
  for (const Json& each : config.list("architectures")) {
    for (const auto& entry : table.items()) {
      for (const char* head : {"ForCausalLM", "LMHeadModel"}) {
        if (each.is_string() && same_name(each.get<std::string>(), entry.key() + head))
          return entry.key();
      }
    }
  }
  return {};
}

void require_language_model(const Fields& config, bool is_multimodal) {
  for (const Json& each : config.list("architectures")) {
    const std::string name = each.is_string() ? each.get<std::string>() : "";
    if (name.ends_with("CausalLM") || name.ends_with("LMHeadModel") ||
        (is_multimodal && name.ends_with("ForConditionalGeneration")))
      continue;
    throw config.error("architectures", "but only causal language models are modelled.");
  }
}

InputError unknown_family(const Fields& config) {
  if (!config.has("model_type"))
    return {config.location_of("model_type"),
            "model_type is missing, so this is no Hugging Face config."};
  std::vector<std::string> types;
  for (const auto& family : all_families().items()) {
    if (!family.key().starts_with('_') && !family.key().ends_with("_text"))
      types.push_back(family.key());
  }
  for (const auto& [name, wrapper] : Json::parse(wrappers).get<Json::object_t>())
    types.push_back(name);
  std::ranges::sort(types);
  return config.error("model_type",
                      "which is not modelled. Only " + one_of(types) + " can be read.");
}

Imported read_config(const Fields& whole) {
  static const Json all_wrappers = Json::parse(wrappers);
  Json wrapper = resolved_entry(all_wrappers, whole.value("model_type"));
  if (wrapper.is_null())
    wrapper = resolved_entry(all_wrappers, by_architecture(whole, all_wrappers));
  const bool is_nested = whole.has("text_config");
  const bool is_multimodal = whole.has("vision_config") || whole.has("audio_config") || is_nested;
  Fields text = is_nested ? whole.nested("text_config") : whole;

  Json family = resolved_entry(all_families(), text.value("model_type"));
  const bool is_native = !family.is_null() || !text.has("model_type") ||
                         all_wrappers.contains(text.value("model_type").is_string()
                                                   ? text.value("model_type").get<std::string>()
                                                   : "");
  if (family.is_null())
    family = resolved_entry(all_families(), by_architecture(text, all_families()));
  if (family.is_null() && !wrapper.is_null() && (is_native || !is_nested))
    family = resolved_entry(all_families(), wrapper.at("text"));
  if (family.is_null() || !whole.has("model_type"))
    throw unknown_family(text.has("model_type") && whole.has("model_type") ? text : whole);
  require_language_model(whole, is_multimodal || !wrapper.is_null());

  const std::string tied = "tie_word_embeddings";
  if (whole.has(tied) || !wrapper.is_null())
    text.set(tied,
             whole.flag(tied, text.flag(tied, !wrapper.is_null() && wrapper.value("tied", false))));
  Imported result;
  TextReader(std::move(text), std::move(family), result).read(is_native);
  if (wrapper.contains("vision") && whole.has("vision_config")) {
    read_tower(whole.nested("vision_config"), wrapper.at("vision"), result);
  } else if (is_multimodal) {
    result.set({"model.multimodal", "true", whole.location_of("model_type")});
  }
  return result;
}

}  // namespace
}  // namespace hugging_face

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
  return hugging_face::read_config({parse_json(text, source), text, source});
}

}  // namespace stepcast
