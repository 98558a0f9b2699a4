#include "tools/frameworks/megatron/layer_flags.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/lists.h"
#include "tools/frameworks/shell/words.h"
#include "workload/layers/layer.h"

namespace stepcast::megatron {
namespace {

using LayerTest = std::function<bool(const LayerSpec&)>;

bool has_mixer(const LayerSpec& spec, std::string_view name) {
  return spec.mixer != nullptr && spec.mixer->name == name;
}

std::vector<int> layers_where(const Model& model, const LayerTest& holds) {
  std::vector<int> digits(model.layers);
  for (int layer = 0; layer < model.layers; ++layer)
    digits[layer] = holds(model.specs[model.spec_index(layer)]) ? 1 : 0;
  return digits;
}

/// As a Python expression, such as [0]*3+[1]*58 or ([1]*3+[0])*12.
std::string python_list(std::span<const int> digits) {
  for (std::size_t period = 2;
       period <= digits.size() / 2 && std::ranges::count(digits, digits[0]) < std::ssize(digits);
       ++period) {
    if (digits.size() % period == 0 &&
        std::ranges::equal(digits.subspan(period), digits.first(digits.size() - period)))
      return fmt::format("({})*{}", python_list(digits.first(period)), digits.size() / period);
  }
  const auto run = std::ranges::find(digits, 1 - digits[0]) - digits.begin();
  return fmt::format("[{}]*{}{}", digits[0], run,
                     run == std::ssize(digits) ? "" : "+" + python_list(digits.subspan(run)));
}

std::string symbols_of(const LayerSpec& spec) {
  std::string letters;
  for (const LayerKind* kind : {spec.mixer, spec.mlp}) {
    for (const HybridSymbol& symbol : hybrid_symbols) {
      if (kind != nullptr && kind->name == symbol.kind) letters += symbol.letter;
    }
  }
  return letters;
}

std::string hybrid_pattern(const Model& model, const std::vector<int>& chunk_layers) {
  std::vector<std::string> chunks;
  for (int layer = 0; const int size : chunk_layers) {
    std::string& letters = chunks.emplace_back();
    for (const int end = layer + size; layer < end; ++layer)
      letters += symbols_of(model.specs[model.spec_index(layer)]);
  }
  std::string pattern = fmt::to_string(fmt::join(chunks, "|"));
  for (int depth = 0; depth < model.mtp_layers; ++depth)
    pattern += "/" + symbols_of(model.spec_of_mtp());
  return pattern;
}

/// Megatron has only a rule for which layers have an indexer.
void add_indexer_rule(const Model& model, std::vector<std::string>& flags) {
  const std::vector<int> own = layers_where(model, [](const LayerSpec& spec) {
    return !spec.has("index_topk") || spec.has("index_heads");
  });
  const auto shared = std::ranges::find(own, 0);
  if (shared == own.end()) return;
  flags.push_back(fmt::format("dsa-indexer-skip-topk-offset {}", shared - own.begin()));
  flags.push_back(
      fmt::format("dsa-indexer-topk-freq {}", std::find(shared, own.end(), 1) - shared + 1));
}

void add_patterns(const Model& model, std::vector<std::string>& flags) {
  const auto add = [&](const char* flag, const LayerTest& holds, bool even_if_all = false) {
    const std::vector<int> digits = layers_where(model, holds);
    if (contains(digits, 1) && (even_if_all || contains(digits, 0)))
      flags.push_back(fmt::format("{} {}", flag, shell::quoted_word(python_list(digits))));
  };
  if (model.any("sliding_window"))
    add("window-attn-skip-freq",
        [](const LayerSpec& spec) { return spec.has("sliding_window") || !spec.has("heads"); });
  add(
      "no-rope-freq",
      [](const LayerSpec& spec) { return spec.has("heads") && !spec.has("rotary"); }, true);
  add_indexer_rule(model, flags);
  if (is_hybrid(model)) return;
  add("moe-layer-freq", [](const LayerSpec& spec) { return spec.has("experts"); });
  add(
      "linear-attention-freq",
      [](const LayerSpec& spec) { return has_mixer(spec, "gated_delta_net"); }, true);
  if (model.any("linear_key_heads")) flags.emplace_back("experimental-attention-variant gdn");
}

}  // namespace

bool is_hybrid(const Model& model) {
  return std::ranges::any_of(model.specs, [](const LayerSpec& spec) {
    return spec.mixer == nullptr || spec.mlp == nullptr || has_mixer(spec, "mamba");
  });
}

std::vector<std::string> layer_flags(const Model& model, const std::vector<int>& chunk_layers) {
  std::vector<std::string> flags;
  if (is_hybrid(model)) {
    flags.emplace_back("spec megatron.core.models.hybrid.hybrid_layer_specs hybrid_stack_spec");
    flags.push_back("hybrid-layer-pattern " +
                    shell::quoted_word(hybrid_pattern(model, chunk_layers)));
  }
  add_patterns(model, flags);
  for (const MixerSize& size : mixer_sizes) {
    int value = 0;
    for (const LayerSpec& spec : model.specs)
      value = std::max(value, has_mixer(spec, size.mixer) ? spec[size.key] : 0);
    if (value > 0) flags.push_back(fmt::format("{} {}", size.flag, value));
  }
  const auto add_if = [&](bool wanted, std::string flag) {
    if (wanted) flags.push_back(std::move(flag));
  };
  add_if(model.any("index_topk"), "experimental-attention-variant dsa");
  add_if(model.any("sinks"), "softmax-type learnable");
  add_if(model.any("output_gate"), "attention-output-gate");
  add_if(model.any("shared_expert_gate"), "moe-shared-expert-gate");
  add_if(model.any("expert_latent"), fmt::format("moe-latent-size {}", model.max("expert_latent")));
  add_if(model.mtp_shared && model.mtp_layers > 0, "mtp-use-repeated-layer");
  add_if(model.residual_streams > 1, "enable-mhc-connections");
  add_if(model.residual_streams > 1,
         fmt::format("mhc-num-residual-streams {}", model.residual_streams));
  return flags;
}

}  // namespace stepcast::megatron
