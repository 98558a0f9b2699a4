#include "formats/imported.h"

#include <algorithm>

#include "core/integers.h"

namespace stepcast {

void Imported::set(ImportedValue value) {
  std::erase_if(values, [&](const ImportedValue& old) { return old.key == value.key; });
  values.push_back(std::move(value));
}

const ImportedValue* Imported::find(std::string_view key) const {
  const auto found = std::ranges::find(values, key, &ImportedValue::key);
  return found == values.end() ? nullptr : &*found;
}

ExpertLayers fit_expert_layers(const std::vector<bool>& has_experts, const std::string& setting) {
  const int layers = length(has_experts);
  const auto next_from = [&](int layer) {
    while (layer < layers && !has_experts[layer]) ++layer;
    return layer;
  };
  const int first = next_from(0);
  if (first == layers) throw InputError(setting + " leaves no layer with experts. Check it.");
  const int period = next_from(first + 1) - first;
  for (int layer = first; layer < layers; ++layer) {
    if (has_experts[layer] == ((layer - first) % period == 0)) continue;
    throw InputError(setting +
                     " mixes dense and expert layers in a way that is not modelled. Only dense "
                     "layers first, and then experts in every n-th layer, are.");
  }
  return {first, period};
}

}  // namespace stepcast
