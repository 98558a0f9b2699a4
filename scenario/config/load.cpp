// Layers a config: overrides over the file, the file over its bases, those over the defaults.

#include <fmt/format.h>

#include <mutex>

#include "core/files.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/suggestion.h"
#include "formats/hugging_face.h"
#include "scenario/config/document.h"
#include "scenario/config/presets.h"
#include "scenario/power.h"

namespace stepcast {
namespace fs = std::filesystem;
namespace {

constexpr Bytes max_config_size = 1_MiB;
constexpr int max_base_depth = 16;

/// Each preset is parsed only once, because parsing takes longer than a small simulation.
Settings::Map read_preset(const Preset& preset, const std::string& prefix) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, std::string_view>, Settings::Map> parsed;
  const std::scoped_lock lock(mutex);
  Settings::Map& values = parsed[{prefix, preset.name}];
  if (values.empty())
    values =
        read_document(std::string(preset.text), prefix, {"preset " + std::string(preset.name)});
  return values;
}

Settings::Map read_user_file(const fs::path& path, const std::string& prefix) {
  const std::string text = read_text(path, max_config_size);
  if (prefix == "model" && is_hugging_face(text)) {
    return read_imported(read_hugging_face(text, path.string()));
  }
  return read_document(text, prefix, {path.string(), path.parent_path(), true});
}

Settings::Map read_base(const Section& section, const Setting& base) {
  const std::string prefix(section.name);
  const bool has_presets = !section.presets.empty();
  if (const auto preset = find_preset(section.presets, base.text); preset) {
    return read_preset(*preset, prefix);
  }
  const fs::path path = base.path();
  const std::string extension = lowercase(path.extension().string());
  if (!has_presets || path_exists(path) || base.text.find('/') != std::string::npos ||
      extension == ".yaml" || extension == ".yml" || extension == ".json") {
    Settings::Map values = at_location(base.where, [&] { return read_user_file(path, prefix); });
    // Otherwise the user's file would take the name of the preset that fills its gaps.
    if (prefix == "software" || prefix == "training.precision_recipe")
      values.try_emplace(prefix + ".name", Setting{path.stem().string()});
    return values;
  }
  throw InputError(base.where,
                   fmt::format("{} is '{}', which is neither a preset nor a file. Use {}.", prefix,
                               base.text, one_of(preset_names(section.presets))));
}

void expand_bases(Settings::Map& values, const Section& section) {
  const std::string key = std::string(section.name) + ".base";
  for (int depth = 0; values.contains(key); ++depth) {
    const Setting base = values.extract(key).mapped();
    if (depth == max_base_depth) {
      throw InputError(base.where,
                       fmt::format("{} is '{}', and the bases go round in a circle. Let "
                                   "one of them be a preset, or have no base.",
                                   key, base.text));
    }
    Settings::Map inherited = read_base(section, base);
    if (section.name == "cluster" && values.contains("cluster.device.base")) {
      erase_section(inherited, "cluster.device");
    }
    // A user who names a device in addition to `stage_devices` must be warned that it is unused.
    if (section.name == "cluster.device" && base.from_user &&
        values.contains("cluster.stage_devices")) {
      for (auto& [name, setting] : inherited) setting.from_user = true;
    }
    values.merge(inherited);
  }
}

/// A resolved config or a calibrated profile has no `base`, and lacks the keys that were added
/// after it was stored. It takes those from the preset whose name it has.
void add_newer_software_keys(Settings::Map& values, const Section& software) {
  const auto name = values.find("software.name");
  if (name == values.end() || !find_preset("software", name->second.text)) return;
  for (const Key& key : config_keys()) {
    if (key.older_profiles != OlderProfiles::take_named_preset || values.contains(key.name))
      continue;
    Settings::Map preset{{"software.base", {name->second.text}}};
    expand_bases(preset, software);
    values.insert(preset.extract(key.name));
  }
}

/// Up to 935de57, `software.launch_cost` was paid once for each operator, and so stood for all its
/// launches. A profile that was stored then keeps its ratio to the preset of its name.
void upgrade_stored_profile(Settings::Map& values, const Section& software) {
  static const std::map<std::string_view, Duration> released{{"megatron", 132_us},
                                                             {"fsdp", 60_us},
                                                             {"megatron-2022", 61_us},
                                                             {"megatron-deepspeed", 60_us},
                                                             {"nanotron", 83_us}};
  const auto has = [&](const char* key) { return values.contains(key); };
  const bool is_stored = std::ranges::all_of(
      std::array{"software.name", "software.launch_cost", "software.step_overhead",
                 "software.runtime_memory", "software.matmul_speed"},
      has);
  if (!is_stored || has("software.batched_launch_cost")) return;
  // Its other costs were fitted with no jitter, and with one slowdown for all collectives.
  for (const char* key : {"software.host_jitter", "software.nic_overlap_share"})
    values.try_emplace(key, Setting{std::string(find_key(key)->fallback)});
  // A value that overrides the stored one was typed for today's meaning.
  if (values.at("software.launch_cost").where.source !=
      values.at("software.step_overhead").where.source)
    return;
  auto old = released.find(values.at("software.name").text);
  if (old == released.end()) old = released.find("megatron");
  Settings::Map preset{{"software.base", {std::string(old->first)}}};
  expand_bases(preset, software);
  std::string& cost = values.at("software.launch_cost").text;
  const double ratio = in_seconds(parse_duration(cost)) / in_seconds(old->second);
  cost =
      fmt::format("{:.4g} us",
                  1e6 * ratio * in_seconds(parse_duration(preset.at("software.launch_cost").text)));
}

void check_is_preset(const std::string& key, const Setting& given, std::string_view folder) {
  if (find_preset(folder, given.text)) return;
  throw InputError(given.where,
                   fmt::format("{} is '{}', which is no preset under {}. Use {}.", key,
                               excerpt(given.text), folder, one_of(preset_names(folder))));
}

/// A device takes the costs that it lacks from its relative, which is a preset and so ends the
/// chain.
void add_costs_of_relative(Settings::Map& values, const Section& device) {
  const auto like = values.find("cluster.device.like");
  if (like == values.end()) return;
  check_is_preset(like->first, like->second, "devices");
  Settings::Map relative{{"cluster.device.base", {like->second.text}}};
  expand_bases(relative, device);
  add_costs_of_relative(relative, device);
  const double ratio = sustained_ratio(values, relative);
  for (const char* key : throttled_keys) {
    if (!relative.contains(key)) continue;
    std::string& rate = relative.at(key).text;
    rate = fmt::format("{:.3g}", std::min(1.0, parse_number(rate) * ratio));
  }
  // The costs were fitted for this design of chip, and hold only with it.
  constexpr std::array<std::string_view, 5> design{
      "cluster.device.compute_capability", "cluster.device.multiprocessors", "cluster.device.tiles",
      "cluster.device.matrix_unit", "cluster.device.attention_block"};
  std::erase_if(relative, [&](const auto& entry) {
    return !find_key(entry.first)->fit && !contains(design, entry.first);
  });
  values.merge(relative);
}

/// A config that names no software, and is no resolved one, gets its cluster's.
void add_software_of_cluster(Settings::Map& values) {
  const auto usual = values.find("cluster.software");
  if (usual == values.end()) return;
  check_is_preset(usual->first, usual->second, "software");
  if (!values.contains("software.launch_cost") || !values.contains("software.name"))
    values.try_emplace("software.base", Setting{usual->second.text});
}

ConfigFile open_config(const std::string& path, const std::optional<std::string>& text) {
  if (text && std::ssize(*text) > max_config_size.count())
    throw InputError({path}, "it is larger than " + pretty(max_config_size) + ".");
  if (text) return {plain_text(*text), {path, {}, true}};
  if (path == "-") {
    // A command may open its config several times, and a pipe can be read only once.
    static const std::string piped = read_text("/dev/stdin", max_config_size);
    return {piped, {"standard input", {}, true}};
  }
  if (!path_exists(path)) {
    if (const std::optional<Preset> example = find_preset("examples", path))
      return {std::string(example->text), {"preset " + std::string(example->name)}};
    if (path.find_first_of("./") == std::string::npos) {
      throw InputError(fmt::format(
          "there is no file or example called '{}'.{} See `stepcast presets` for all examples.",
          excerpt(path), did_you_mean(path, preset_names("examples"))));
    }
  }
  return {read_text(path, max_config_size), {path, fs::path(path).parent_path(), true}};
}

}  // namespace

ConfigFile read_config_file(const std::string& path, const std::vector<std::string>& overrides,
                            const std::optional<std::string>& text) {
  Settings::Map overridden;
  for (const std::string& assignment : overrides) apply_override(overridden, assignment);
  ConfigFile file = open_config(path, text);
  Origin origin = file.origin;
  origin.overrides = &overridden;
  file.values = read_document(file.text, "", origin);
  for (const std::string& assignment : overrides) apply_override(file.values, assignment);
  return file;
}

Settings load_settings(const std::string& path, const std::vector<std::string>& overrides,
                       const std::optional<std::string>& text) {
  return resolve_settings(path == "-" ? "standard input" : path,
                          read_config_file(path, overrides, text).values);
}

bool affects_resolution(std::string_view key) {
  return key.ends_with(".base") || key == "cluster.stage_devices" || key == "cluster.software" ||
         key == "cluster.device.like" || key == "cluster.device.power" ||
         key.starts_with("cluster.device.flops.");
}

Settings resolve_settings(const std::string& source, Settings::Map values) {
  for (const Section& section : config_sections()) {
    if (section.name == "software") add_software_of_cluster(values);
    expand_bases(values, section);
    if (section.name == "cluster.device") add_costs_of_relative(values, section);
    if (section.name != "software") continue;
    upgrade_stored_profile(values, section);
    add_newer_software_keys(values, section);
  }
  values.merge(read_preset(find_preset("software", "megatron").value(), "software"));
  for (const auto& [key, value] : costs_of_data_sheet(values))
    values.try_emplace(key, Setting{fmt::format("{:.3g}", value)});

  for (const Key& key : config_keys()) {
    if (!key.fallback.empty() && key.presence != Presence::hidden_default &&
        !contains(key.name, '*'))
      values.try_emplace(key.name, Setting{std::string(key.fallback)});
  }
  return {source, std::move(values)};
}

}  // namespace stepcast
