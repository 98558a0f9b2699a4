// Layers a config: overrides over the file, the file over its bases, those over the defaults.

#include <fmt/format.h>

#include "core/files.h"
#include "scenario/config/document.h"
#include "scenario/config/presets.h"
#include "scenario/config/schema.h"

namespace stepcast {
namespace fs = std::filesystem;
namespace {

constexpr Bytes largest_config = 1_MiB;
constexpr int longest_base_chain = 16;

Settings::Map read_preset(const Preset& preset, const std::string& prefix) {
  return read_document(std::string(preset.text), prefix, {"preset " + std::string(preset.name)});
}

Settings::Map read_user_file(const fs::path& path, const std::string& prefix) {
  return read_document(read_file(path, largest_config), prefix,
                       {path.string(), path.parent_path(), true});
}

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

void erase_section(Settings::Map& values, const std::string& section) {
  std::erase_if(values, [&](const auto& entry) {
    // The job's size belongs to no cluster preset.
    return entry.first.starts_with(section + ".") && entry.first != "cluster.devices";
  });
}

void apply_override(Settings::Map& values, const std::string& assignment) {
  const Origin origin{.source = "--set " + assignment, .from_user = true, .has_lines = false};
  const std::size_t equals = assignment.find('=');
  const std::string key = trimmed(assignment.substr(0, equals));
  const std::string value =
      equals == std::string::npos ? "" : trimmed(assignment.substr(equals + 1));
  if (key.empty() || value.empty()) {
    throw InputError(Location{origin.source}, "write KEY=VALUE, as in --set parallel.tp=8.");
  }
  const Key* known = find_key(key);
  const bool is_text = known != nullptr && known->type.kind == ValueType::Kind::text;
  const bool is_yaml = !is_text && (value.starts_with('[') || value.starts_with('{'));
  Settings::Map changes =
      is_yaml ? read_document(value, key, origin) : read_scalar(value, key, origin);
  // Naming a whole section replaces it. Otherwise the file's keys could hide the new preset.
  if (find_section(key) != nullptr && changes.contains(key + ".base")) erase_section(values, key);
  changes.merge(values);
  values = std::move(changes);
}

Settings::Map read_base(const Section& section, const Setting& base) {
  const std::string prefix(section.name);
  const bool has_presets = !section.presets.empty();
  if (const auto preset = find_preset(section.presets, base.text); preset) {
    return read_preset(*preset, prefix);
  }
  const fs::path path = base.folder / base.text;
  const std::string extension = lowercase(path.extension().string());
  if (!has_presets || is_there(path) || base.text.find('/') != std::string::npos ||
      extension == ".yaml" || extension == ".yml" || extension == ".json") {
    return at_location(base.where, [&] { return read_user_file(path, prefix); });
  }
  throw InputError(
      base.where, fmt::format("{} is '{}', {}. Use {}.", prefix, base.text,
                              is_planned_preset(base.text) ? "a preset that is not built yet"
                                                           : "which is neither a preset nor a file",
                              one_of(preset_names(section.presets))));
}

void expand_bases(Settings::Map& values, const Section& section) {
  const std::string key = std::string(section.name) + ".base";
  for (int depth = 0; values.contains(key); ++depth) {
    const Setting base = values.extract(key).mapped();
    if (depth == longest_base_chain) {
      throw InputError(base.where,
                       fmt::format("{} is '{}', and the bases go round in a circle. Let "
                                   "one of them be a preset, or have no base.",
                                   key, base.text));
    }
    Settings::Map inherited = read_base(section, base);
    if (section.name == "cluster" && values.contains("cluster.device.base")) {
      erase_section(inherited, "cluster.device");
    }
    values.merge(inherited);
  }
}

}  // namespace

Settings load_settings(const std::string& path, const std::vector<std::string>& overrides) {
  const std::optional<Preset> example = find_preset("examples", path);
  Settings::Map values =
      example && !is_there(path) ? read_preset(*example, "") : read_user_file(path, "");
  for (const std::string& assignment : overrides) apply_override(values, assignment);
  for (const Section& section : config_sections()) expand_bases(values, section);
  values.merge(read_preset(find_preset("software", "megatron").value(), "software"));

  Settings settings(path, std::move(values));
  for (const Key& key : config_keys()) {
    if (!key.fallback.empty())
      settings.set_default(std::string(key.name), std::string(key.fallback));
  }
  return settings;
}

}  // namespace stepcast
