// The flags by which layers differ from each other.

#include <fmt/format.h>

#include "core/lists.h"
#include "core/text.h"
#include "formats/imported_layers.h"
#include "formats/megatron_patterns.h"
#include "tools/frameworks/megatron/layer_flags.h"
#include "tools/frameworks/megatron/mapping.h"
#include "tools/frameworks/shell/arithmetic.h"
#include "workload/layers/layer.h"

namespace stepcast::megatron {
namespace {

constexpr const char* hybrid_flag = "hybrid-layer-pattern";

/// By layer, from a flag that takes a list of zeros and ones, or a period for `by_period`.
std::vector<bool> layer_list(Flags& flags, const std::string& flag,
                             const std::function<bool(std::int64_t, std::int64_t)>& by_period) {
  const std::int64_t layers = real_layers(flags);
  const std::string text = flags.text(flag, "1");
  // MindSpeed writes -1 for every layer.
  if (const shell::Number period = shell::to_number(text == "-1" ? "1" : text); period > 0) {
    std::vector<bool> holds(layers);
    for (int layer = 0; layer < layers; ++layer) holds[layer] = by_period(layer, *period);
    return holds;
  }
  if (const auto pattern = read_layer_pattern(text); pattern && std::ssize(*pattern) == layers)
    return *pattern;
  throw flags.error(
      flag,
      fmt::format("but it must be a period, or a list of {} zeros and ones such as [0]*1+[1]*{}.",
                  layers, layers - 1));
}

bool is_not_last(std::int64_t layer, std::int64_t period) { return (layer + 1) % period != 0; }

std::string attention_variant(Flags& flags) {
  const std::string flag = flags.has("linear-attention-type") ? "linear-attention-type"
                                                              : "experimental-attention-variant";
  const std::string variant = flags.text(flag, "");
  if (variant == "gdn" || variant == "gated_delta_net") return "gated_delta_net";
  if (variant == "dsa") return "sparse_attention";
  if (variant.empty()) return "";
  throw flags.error(flag, "which is not modelled. Only gdn and dsa are.");
}

std::vector<ImportedLayer> hybrid_layers(Flags& flags, const std::string& letters) {
  std::vector<ImportedLayer> layers;
  for (const char letter : letters) {
    if (letter == '|') continue;
    const auto* symbol = std::ranges::find(hybrid_symbols, letter, &HybridSymbol::letter);
    if (symbol == hybrid_symbols.end())
      throw flags.error(hybrid_flag, "but a layer must be one of M, G, *, +, D, - and E.");
    const bool is_mixer = find_layer(symbol->kind)->part == LayerPart::mixer;
    layers.push_back(
        {.mixer = is_mixer ? symbol->kind : "none", .mlp = is_mixer ? "none" : symbol->kind});
  }
  return layers;
}

/// The pattern's parts after each `/`, or an older flag, describe the extra prediction layers.
std::optional<ImportedLayer> hybrid_mtp(Mapping& m) {
  std::vector<std::string> depths = split(m.flags.text(hybrid_flag, ""), "/");
  depths.erase(depths.begin());
  const std::string older = m.flags.text("mtp-hybrid-override-pattern", "");
  if (!depths.empty()) m.set("model.mtp_layers", depths.size(), hybrid_flag);
  if (depths.empty() && !older.empty()) depths.push_back(older);
  if (depths.empty()) return std::nullopt;
  const std::vector<ImportedLayer> parts = hybrid_layers(m.flags, depths[0]);
  const bool is_pair = parts.size() == 2 && parts[0].mlp == "none" && parts[1].mixer == "none";
  if ((parts.size() != 1 && !is_pair) || std::ranges::count(depths, depths[0]) < length(depths))
    throw m.flags.error(
        hybrid_flag,
        "but the extra prediction layers can only be alike, and one mixer and then one MLP.");
  return ImportedLayer{.mixer = parts.front().mixer, .mlp = parts.back().mlp};
}

std::vector<ImportedLayer> transformer_layers(Mapping& m, const std::string& variant) {
  Flags& flags = m.flags;
  std::string mixer = flags.has("multi-latent-attention") ? "latent_attention" : "attention";
  if (variant == "sparse_attention") mixer = variant;
  std::vector<ImportedLayer> layers(real_layers(flags), {.mixer = mixer, .mlp = "dense"});
  if (variant == "gated_delta_net") {
    if (!flags.has("linear-attention-freq"))
      throw flags.error("linear-attention-freq", "but gated DeltaNet needs it.");
    for (int layer = 0;
         const bool is_linear : layer_list(flags, "linear-attention-freq", is_not_last))
      layers[layer++].mixer = is_linear ? variant : mixer;
  }
  if (m.config.find("model.experts") == nullptr) return layers;
  const std::int64_t dense = flags.count_if_any("first-k-dense-replace");
  const auto has_experts = [&](std::int64_t layer, std::int64_t period) {
    return layer >= dense && layer % period == 0;
  };
  for (int layer = 0; const bool is_sparse : layer_list(flags, "moe-layer-freq", has_experts))
    layers[layer++].mlp = is_sparse ? "moe" : "dense";
  if (std::ranges::count(layers, "moe", &ImportedLayer::mlp) == 0)
    throw flags.error("moe-layer-freq", "which leaves no layer with experts. Check it.");
  return layers;
}

/// Gives the layers with attention their windows, rotations and indexers.
void add_attention_traits(Mapping& m, std::vector<ImportedLayer>& layers) {
  Flags& flags = m.flags;
  const auto mark = [&](const std::vector<bool>& holds, bool wanted, const char* name,
                        const std::string& key, const char* value, const char* flag) {
    for (int layer = 0; layer < length(holds); ++layer) {
      if (holds[layer] != wanted || !layers[layer].mixer.ends_with("attention")) continue;
      layers[layer].name += name;
      layers[layer].keys[key] = {key, value, flags.place(flag)};
    }
  };
  if (const char* flag = "window-attn-skip-freq";
      flags.has(flag) && m.config.find("model.sliding_window") != nullptr) {
    const std::string window = m.config.find("model.sliding_window")->text;
    std::erase_if(m.config.values,
                  [](const ImportedValue& value) { return value.key == "model.sliding_window"; });
    mark(layer_list(flags, flag, is_not_last), true, "-local", "sliding_window", window.c_str(),
         "window-size");
  }
  if (const char* flag = "no-rope-freq"; flags.has(flag))
    mark(layer_list(flags, flag, std::not_fn(is_not_last)), true, "-nope", "rotary", "false", flag);
  const std::int64_t period = flags.count_or("dsa-indexer-topk-freq", 1);
  const std::int64_t offset = flags.count_or("dsa-indexer-skip-topk-offset", 0, 0);
  std::vector<bool> is_own(layers.size());
  for (int layer = 0; layer < length(layers); ++layer)
    is_own[layer] =
        layers[layer].mixer != "sparse_attention" || has_own_indexer(layer, period, offset);
  mark(is_own, false, "-shared", "index_heads", "0", "dsa-indexer-topk-freq");
}

void name_layer(ImportedLayer& layer) {
  if (layer.mixer == "none") {
    layer.name = layer.mlp;
  } else {
    layer.name = layer.mixer + layer.name + (layer.mlp == "none" ? "" : "-" + layer.mlp);
  }
}

bool may_differ(Flags& flags) {
  const std::string experts = flags.text("moe-layer-freq", "1");
  return (experts != "1" && experts != "-1") || flags.count_if_any("first-k-dense-replace") > 0 ||
         std::ranges::any_of(std::array{hybrid_flag, "window-attn-skip-freq", "no-rope-freq"},
                             [&](const char* flag) { return flags.has(flag); });
}

void map_layer_list(Mapping& m) {
  Flags& flags = m.flags;
  const std::string variant = attention_variant(flags);
  if (!may_differ(flags) && variant.empty()) return;
  const bool is_hybrid = flags.has(hybrid_flag);
  std::vector<ImportedLayer> layers =
      is_hybrid ? hybrid_layers(flags, hybrid_chunks(flags)) : transformer_layers(m, variant);
  std::optional<ImportedLayer> mtp = is_hybrid ? hybrid_mtp(m) : std::nullopt;
  const std::string spec = is_hybrid ? flags.text("spec", "mamba_stack_spec") : "";
  if (is_hybrid && !spec.ends_with("mamba_stack_spec") && !spec.ends_with("hybrid_stack_spec"))
    throw flags.error("spec", "but only hybrid_stack_spec and mamba_stack_spec are modelled.");
  add_attention_traits(m, layers);
  for (const MixerSize& size : mixer_sizes) {
    const bool is_used = std::ranges::count(layers, size.mixer, &ImportedLayer::mixer) > 0 ||
                         (mtp && mtp->mixer == size.mixer);
    if (is_used) m.copy(std::string("model.") + size.key, size.flag);
  }
  std::ranges::for_each(layers, name_layer);
  if (mtp) name_layer(*mtp);
  set_layers(m.config, layers, mtp, flags.place(is_hybrid ? hybrid_flag : "num-layers"));
}

}  // namespace

std::string hybrid_chunks(Flags& flags) {
  const std::string pattern = flags.text(hybrid_flag, "");
  return pattern.substr(0, pattern.find('/'));
}

void map_layers(Mapping& m) {
  const bool has_experts = m.config.find("model.experts") != nullptr;
  m.derive(has_experts ? std::vector<std::string>{"model.dense_layers", "model.expert_layer_period"}
                       : std::vector<std::string>{"model.layer_pattern"},
           [&] { map_layer_list(m); });
}

}  // namespace stepcast::megatron
