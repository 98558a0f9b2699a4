#include "formats/hugging_face/layer_lists.h"

#include <fmt/format.h>

#include <functional>

#include "core/lists.h"
#include "core/plain_text.h"
#include "formats/imported.h"

namespace stepcast::hugging_face {
namespace {

using Traits = std::vector<std::string>;
/// From an item of a list to a trait.
using Spellings = std::vector<std::pair<Json, std::string>>;

constexpr const char* full = "full_attention";
constexpr const char* sliding = "sliding_attention";

/// A text is a list of its letters.
Traits read_traits(const Fields& config, const std::string& field, const Spellings& spellings) {
  Json::array_t items;
  if (const Json text = config.value(field); text.is_string()) {
    for (const char letter : text.get<std::string>())
      items.emplace_back(
          std::string(1, std::isprint(static_cast<unsigned char>(letter)) != 0 ? letter : '?'));
  } else {
    items = config.list(field);
  }
  Traits traits;
  for (const Json& item : items) {
    const auto known = std::ranges::find(spellings, item, &Spellings::value_type::first);
    if (known == spellings.end())
      throw InputError(config.location_of(field),
                       fmt::format("{} has {}, which is not modelled in this family.", field,
                                   excerpt(item.dump())));
    traits.push_back(known->second);
  }
  return traits;
}

class LayerRules {
 public:
  LayerRules(Fields& config, const Json& family)
      : config_(config),
        family_(family),
        layers_(config.size("num_hidden_layers", 1, max_model_layers)) {}

  LayerList read() {
    const Traits mixer = mixers();
    const Traits mlp = mlps();
    LayerList list;
    for (int layer = 0; layer < layers_; ++layer) list.layers.push_back({mixer[layer], mlp[layer]});
    list.mtp = {family_.value("mtp_mixer", mixer.back()), mlp.back()};
    return list;
  }

 private:
  /// A list may go on, as for the extra prediction layers.
  [[nodiscard]] Traits listed(const std::string& field, const Spellings& spellings) const {
    Traits traits = read_traits(config_, field, spellings);
    if (length(traits) < layers_)
      throw InputError(
          config_.location_of(field),
          fmt::format("{} lists {} layers, but num_hidden_layers is {}. Make them agree.", field,
                      traits.size(), layers_));
    traits.resize(layers_);
    return traits;
  }

  [[nodiscard]] Traits where(const std::function<bool(int)>& holds, const std::string& then,
                             const std::string& otherwise) const {
    Traits traits;
    for (int layer = 0; layer < layers_; ++layer) traits.push_back(holds(layer) ? then : otherwise);
    return traits;
  }

  /// `layer_types` if the file has it, and else `by_rule`.
  [[nodiscard]] Traits typed_or(const Traits& by_rule) const {
    if (!config_.has("layer_types")) return by_rule;
    Spellings spellings{{"attention", full}};
    for (const auto& [name, trait] : family_.at("traits").items()) {
      if (trait.contains("mixer")) spellings.emplace_back(name, name);
    }
    return listed("layer_types", spellings);
  }

  /// Every n-th layer has full attention.
  [[nodiscard]] Traits periodic(const std::string& other) const {
    const int period = config_.size("full_attention_interval");
    return where([&](int layer) { return (layer + 1) % period == 0; }, full, other);
  }

  Traits windows(const std::string& rule) {
    Traits traits(layers_, sliding);
    if (rule == "periodic") traits = periodic(sliding);
    if (rule == "last")
      traits = where([&](int layer) { return layer >= config_.size("max_window_layers", -1); },
                     sliding, full);
    if (rule == "first")
      traits = where(
          [&](int layer) {
            return layer % 2 == 0 && layer < config_.size("max_window_layers", -1);
          },
          sliding, full);
    if (rule == "mimo") traits = mimo_windows();
    if (rule != "every") traits = typed_or(traits);
    if (family_.at("traits").at(full).value("sizes", Json()).contains("head_dim"))
      read_gemma4_global_layers(traits);
    const bool is_switched_on = !family_.at("defaults").contains("use_sliding_window") ||
                                config_.flag("use_sliding_window");
    const bool has_window =
        config_.has("sliding_window") && !config_.is("sliding_window", "Infinity");
    return has_window && is_switched_on ? traits : Traits(layers_, full);
  }

  Traits mimo_windows() {
    if (!config_.has("swa_num_key_value_heads"))
      config_.set("swa_num_key_value_heads", std::int64_t{2} * config_.size("num_key_value_heads"));
    if (config_.has("hybrid_layer_pattern"))
      return listed("hybrid_layer_pattern", {{0, full}, {1, sliding}});
    return where([](int layer) { return layer == 0 || (layer + 1) % 6 == 0; }, full, sliding);
  }

  /// transformers 5 writes the global layers' sizes out for each of them.
  void read_gemma4_global_layers(Traits& traits) {
    traits.back() = full;
    if (config_.has("num_global_key_value_heads") && !config_.flag("attention_k_eq_v"))
      config_.set("num_global_key_value_heads", {});
    if (!config_.has("per_layer_config")) return;
    const Json all = config_.value("per_layer_config");
    const Json sizes = all.is_object() && !all.empty() ? all.front() : Json::object();
    Json others = sizes;
    if (others.is_object())
      others.merge_patch({{"head_dim", nullptr}, {"num_key_value_heads", nullptr}});
    const bool covers_them = all.empty() || std::count(all.begin(), all.end(), sizes) ==
                                                std::ranges::count(traits, full);
    if (!others.is_object() || !others.empty() || !covers_them ||
        std::ssize(all) > std::ranges::count(traits, full))
      throw config_.error(
          "per_layer_config",
          "but only one head_dim and num_key_value_heads for all global layers can be read.");
    config_.set("global_head_dim", sizes.value("head_dim", config_.value("head_dim")));
    config_.set("num_global_key_value_heads", sizes.value("num_key_value_heads", Json()));
  }

  /// Layers with RoPE attend within chunks.
  [[nodiscard]] Traits chunks() const {
    const std::string chunked = "chunked_attention";
    Traits traits = periodic(chunked);
    if (!config_.list("no_rope_layers").empty())
      traits = listed("no_rope_layers", {{0, full}, {1, chunked}});
    if (typed_or(traits) == traits) return traits;
    throw config_.error(
        "layer_types",
        "but chunks are modelled only in the layers that have RoPE. See no_rope_layers.");
  }

  [[nodiscard]] Traits indexers() const {
    const Spellings spellings{
        {"full", "indexed"}, {"F", "indexed"}, {"shared", "shares_index"}, {"S", "shares_index"}};
    const int period = config_.size("index_topk_freq", 0);
    const int offset = config_.size("index_skip_topk_offset", 0);
    Traits traits =
        where([&](int layer) { return std::max(layer - offset + 1, 0) % std::max(period, 1) == 0; },
              "indexed", "shares_index");
    for (const char* field : {"index_topk_pattern", "indexer_types"}) {
      if (config_.has(field)) traits = listed(field, spellings);
    }
    if (config_.has("layer_types"))
      static_cast<void>(listed("layer_types", {{"deepseek_sparse_attention", ""}}));
    return traits;
  }

  Traits compressions() {
    const std::string sparse = "compressed_sparse_attention";
    const std::string heavy = "heavily_compressed_attention";
    const Fields rates = config_.nested("compress_rates");
    for (const auto& [name, field] :
         {std::pair{sparse, "compress_rate_csa"}, {heavy, "compress_rate_hca"}}) {
      if (rates.has(name)) config_.set(field, rates.size(name));
    }
    return typed_or(
        config_.has("compress_ratios")
            ? listed("compress_ratios", {{0, sliding}, {4, sparse}, {128, heavy}})
            : where([](int layer) { return layer > 2 && layer % 2 == 1; }, sparse, heavy));
  }

  Traits mixers() {
    if (family_.contains("windows")) return windows(family_.at("windows"));
    const std::string rule = family_.value("mixers", "");
    if (rule == "linear") return typed_or(periodic("linear_attention"));
    if (rule == "chunks") return chunks();
    if (rule == "indexers") return indexers();
    return rule == "compressions" ? compressions() : Traits(layers_, full);
  }

  [[nodiscard]] Traits first_layers_dense() const {
    const int dense = config_.size("first_k_dense_replace", -1);
    const bool is_list = config_.value("moe_layer_freq").is_array();
    const int period =
        config_.has("moe_layer_freq") && !is_list ? config_.size("moe_layer_freq") : 1;
    if (config_.has("mlp_layer_types"))
      return listed("mlp_layer_types",
                    {{"dense", "dense"}, {"sparse", "moe"}, {"moe", "moe"}, {"hash_moe", "moe"}});
    if (is_list) return listed("moe_layer_freq", {{0, "dense"}, {1, "moe"}});
    return where([&](int layer) { return layer >= dense && layer % period == 0; }, "moe", "dense");
  }

  [[nodiscard]] Traits every_nth_sparse() const {
    const int step = config_.has("decoder_sparse_step") ? config_.size("decoder_sparse_step") : 1;
    const Json::array_t dense = config_.list("mlp_only_layers");
    const Json::array_t sparse = config_.list("moe_layers");
    const auto has_experts = [&](int layer) {
      return config_.has("moe_layers") ? contains(sparse, Json(layer))
                                       : (layer + 1) % step == 0 && !contains(dense, Json(layer));
    };
    return where(has_experts, "moe", "dense");
  }

  [[nodiscard]] Traits mlps() const {
    const std::string rule = family_.value("mlps", "");
    Traits traits(layers_, rule.empty() ? "dense" : "moe");
    if (rule.empty()) return traits;
    if (rule == "first_dense") traits = first_layers_dense();
    if (rule == "every_nth") traits = every_nth_sparse();
    const std::string experts = family_.at("traits").at("moe").at("sizes").at("experts");
    const bool is_switched_on =
        !family_.at("defaults").contains("enable_moe_block") || config_.flag("enable_moe_block");
    return is_switched_on && config_.has(experts) && config_.size(experts, 0) > 0
               ? traits
               : Traits(layers_, "dense");
  }

  Fields& config_;
  const Json& family_;
  int layers_;
};

/// Each of Nemotron-H's layers is only a mixer or only an MLP.
std::vector<LayerTraits> read_blocks(const Fields& config, const std::string& list,
                                     const std::string& pattern) {
  const Spellings spellings{{"M", "mamba"}, {"mamba", "mamba"},  {"linear_attention", "mamba"},
                            {"*", full},    {"attention", full}, {full, full},
                            {"-", "dense"}, {"mlp", "dense"},    {"E", "moe"},
                            {"moe", "moe"}};
  const bool has_pattern = config.has(pattern);
  const std::string& field = config.has(list) || !has_pattern ? list : pattern;
  std::vector<LayerTraits> layers;
  for (const std::string& trait : read_traits(config, field, spellings))
    layers.push_back(trait == "dense" || trait == "moe" ? LayerTraits{"none", trait}
                                                        : LayerTraits{trait, "none"});
  if (!layers.empty() && length(layers) <= max_model_layers) return layers;
  throw config.error(field, fmt::format("but it must list from 1 to {} layers.", max_model_layers));
}

LayerList read_hybrid(const Fields& config) {
  LayerList list{read_blocks(config, "layers_block_type", "hybrid_override_pattern")};
  if (config.has("num_hidden_layers") && config.size("num_hidden_layers") != length(list.layers))
    throw config.error(
        "num_hidden_layers",
        fmt::format("but the pattern of layers has {}. Make them agree.", list.layers.size()));
  const std::vector<LayerTraits> mtp =
      read_blocks(config, "mtp_layers_block_type", "mtp_hybrid_override_pattern");
  list.mtp = {mtp.front().mixer, mtp.back().mlp};
  const int parts = (list.mtp.mixer == "none" ? 0 : 1) + (list.mtp.mlp == "none" ? 0 : 1);
  if (parts == length(mtp) || config.number("num_nextn_predict_layers") == 0) return list;
  throw config.error("num_nextn_predict_layers",
                     "but an extra prediction layer can only be one mixer and then one MLP.");
}

}  // namespace

LayerList read_layer_list(Fields& config, const Json& family) {
  return family.value("mixers", "") == "blocks" ? read_hybrid(config)
                                                : LayerRules(config, family).read();
}

}  // namespace stepcast::hugging_face
