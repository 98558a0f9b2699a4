#include "scenario/config/presets.h"

#include "core/error.h"
#include "core/suggestion.h"
#include "core/text.h"

namespace stepcast {

std::optional<Preset> find_preset(std::string_view folder, std::string_view name) {
  for (const Preset& preset : all_presets()) {
    if (preset.folder == folder && same_name(preset.name, name)) return preset;
  }
  return std::nullopt;
}

std::vector<std::string> preset_names(std::string_view folder) {
  std::vector<std::string> names;
  for (const Preset& preset : all_presets()) {
    if (preset.folder == folder) names.emplace_back(preset.name);
  }
  return names;
}

Preset preset_called(const std::string& path) {
  std::vector<std::string> known;
  for (const std::string_view folder : preset_folders) {
    for (const std::string& name : preset_names(folder)) {
      known.push_back(std::string(folder) + "/" + name);
      if (same_name(path, name) || same_name(path, known.back())) return *find_preset(folder, name);
      known.push_back(name);
    }
  }
  throw InputError("there is no preset '" + path + "'." + did_you_mean(path, known) +
                   " See `stepcast presets` for all.");
}

}  // namespace stepcast
