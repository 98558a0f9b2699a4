#include "formats/imported_layers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>

#include "core/lists.h"
#include "workload/layers/layer.h"

namespace stepcast {
namespace {

using Names = std::span<const std::string>;
using LayerTypes = std::map<std::string, ImportedLayer>;

constexpr std::size_t longest_repeated_block = 64;

/// How often the first `size` names come in a row.
std::size_t repeats_of(Names names, std::size_t size) {
  const auto end =
      std::mismatch(names.begin() + std::ptrdiff_t(size), names.end(), names.begin()).first;
  return static_cast<std::size_t>(end - names.begin()) / size;
}

/// Takes, again and again, the repeated block that covers the most layers.
std::string runs_of(Names names) {
  std::vector<std::string> items;
  while (!names.empty()) {
    std::size_t size = 1;
    for (std::size_t other = 2; other <= std::min(names.size() / 2, longest_repeated_block);
         ++other) {
      if (repeats_of(names, other) > 1 &&
          other * repeats_of(names, other) > size * repeats_of(names, size))
        size = other;
    }
    const std::size_t repeats = repeats_of(names, size);
    if (size > 1) {
      items.push_back(
          fmt::format("{{repeat: {}, layers: {}}}", repeats, runs_of(names.first(size))));
    } else {
      items.push_back(repeats > 1 ? fmt::format("{}*{}", names[0], repeats) : names[0]);
    }
    names = names.subspan(size * repeats);
  }
  return fmt::format("[{}]", fmt::join(items, ", "));
}

bool layer_takes(const ImportedLayer& layer, const std::string& key) {
  return LayerSpec{.mixer = find_layer(layer.mixer), .mlp = find_layer(layer.mlp)}.takes(key);
}

void move_shared_key(const std::string& key, LayerTypes& types, Imported& config) {
  std::vector<ImportedValue> own;
  int takers = 0;
  for (auto& [name, type] : types) {
    if (!layer_takes(type, key)) {
      type.keys.erase(key);
      continue;
    }
    ++takers;
    if (type.keys.contains(key)) own.push_back(type.keys.at(key));
  }
  if (length(own) < takers) return;
  std::erase_if(config.values,
                [&](const ImportedValue& value) { return value.key == "model." + key; });
  if (own.empty() || std::ranges::count(own, own[0].text, &ImportedValue::text) < takers) return;
  config.set({"model." + key, own[0].text, own[0].where});
  for (auto& [name, type] : types) type.keys.erase(key);
}

/// Sets `dense_layers` and `expert_layer_period`, if they give experts to exactly these layers.
bool set_expert_rule(const std::vector<ImportedLayer>& layers, const Location& where,
                     Imported& config) {
  const auto next_from = [&](int layer) {
    while (layer < length(layers) && layers[layer].mlp != "moe") ++layer;
    return layer;
  };
  const int first = next_from(0);
  const int period = next_from(first + 1) - first;
  for (int layer = 0; layer < length(layers); ++layer) {
    if (layers[layer].mlp != (layer >= first && (layer - first) % period == 0 ? "moe" : "dense"))
      return false;
  }
  if (first > 0) config.set({"model.dense_layers", std::to_string(first), where});
  if (period > 1) config.set({"model.expert_layer_period", std::to_string(period), where});
  return true;
}

/// Names a part's kind for the model if all types share it, and else for each type. Returns whether
/// they share it.
bool set_kinds(const std::string& key, std::string ImportedLayer::* kind, const LayerTypes& types,
               std::vector<ImportedValue>& values) {
  const std::string& first = types.begin()->second.*kind;
  if (std::ranges::all_of(types, [&](const auto& type) { return type.second.*kind == first; })) {
    if (!contains(std::array{"attention", "latent_attention", "dense", "moe"}, first))
      values.push_back({"model." + key, first});
    return true;
  }
  for (const auto& [name, type] : types)
    values.push_back({fmt::format("model.layer_types.{}.{}", name, key), type.*kind});
  return false;
}

}  // namespace

std::string pattern_text(const std::vector<std::string>& names) {
  // `model.layers` repeats the pattern, and can then be changed alone.
  std::size_t period = 1;
  while (period * repeats_of(names, period) < names.size()) ++period;
  return runs_of(Names(names).first(period));
}

void set_layers(Imported& config, const std::vector<ImportedLayer>& layers,
                const std::optional<ImportedLayer>& mtp, const Location& where) {
  LayerTypes types;
  std::vector<std::string> names;
  names.reserve(layers.size());
  for (const ImportedLayer& layer : layers)
    names.push_back(types.try_emplace(layer.name, layer).first->first);
  if (mtp) types.try_emplace(mtp->name, *mtp);
  for (const Key& key : layer_keys()) move_shared_key(key.name, types, config);

  std::vector<ImportedValue> values;
  const bool has_own_mtp = mtp && mtp->name != layers.back().name;
  const bool are_alike =
      set_kinds("mixer", &ImportedLayer::mixer, types, values) && !has_own_mtp &&
      std::ranges::all_of(types, [](const auto& type) { return type.second.keys.empty(); });
  const std::size_t of_mixers = values.size();
  const bool share_mlp = set_kinds("mlp", &ImportedLayer::mlp, types, values);
  const bool is_plain = are_alike && (share_mlp || set_expert_rule(layers, where, config));
  if (is_plain && !share_mlp) values.resize(of_mixers);
  for (const ImportedValue& value : values) config.set({value.key, value.text, where});
  if (is_plain) return;

  for (const auto& [name, type] : types) {
    const std::string prefix = "model.layer_types." + name;
    for (const auto& [key, value] : type.keys)
      config.set({fmt::format("{}.{}", prefix, key), value.text, value.where});
    const auto is_its = [&](const ImportedValue& value) {
      return value.key.starts_with(prefix + ".");
    };
    if (std::ranges::none_of(config.values, is_its))
      config.set({prefix + ".mixer", type.mixer, where});
  }
  config.set({"model.layer_pattern", pattern_text(names), where});
  if (has_own_mtp) config.set({"model.mtp_layer_type", mtp->name, where});
}

}  // namespace stepcast
