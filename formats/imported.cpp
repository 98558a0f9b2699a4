#include "formats/imported.h"

#include <algorithm>

#include "core/files.h"
#include "core/integers.h"
#include "core/plain_text.h"
#include "formats/hugging_face.h"
#include "formats/megatron/launch.h"
#include "formats/megatron/log.h"
#include "formats/megatron/to_config.h"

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

Imported import_file(const std::string& path) {
  const std::string text = plain_text(read_file(path, 1024_MiB));
  if (megatron::is_log(text)) return megatron::to_config(megatron::read_log(text, path));
  if (text.find('\0') != std::string::npos || std::ssize(text) > (1_MiB).count()) {
    throw InputError(Location{path},
                     "it is no config.json or script, and has no list of arguments as a Megatron "
                     "log does. Is it the right file?");
  }
  const std::size_t start = text.find_first_not_of(" \t\n");
  if ((start != std::string::npos && text[start] == '{') || is_hugging_face(text))
    return read_hugging_face(text, path);
  return megatron::to_config(megatron::read_launch(text, path));
}

}  // namespace stepcast
