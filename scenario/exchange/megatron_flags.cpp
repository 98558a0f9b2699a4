#include "scenario/exchange/megatron_flags.h"

#include <fmt/format.h>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "formats/megatron/from_config.h"
#include "formats/megatron/launch.h"
#include "formats/megatron/to_config.h"
#include "scenario/config/document.h"
#include "scenario/config/presets.h"
#include "scenario/config/read_plan.h"
#include "scenario/config/read_sheets.h"
#include "scenario/config/schema.h"

namespace stepcast {
namespace {

using Kind = ValueType::Kind;
using megatron::Config;

std::string usual_spelling(const ValueType& type, const std::string& text) {
  if (type.kind == Kind::flag) return parse_flag(text) ? "true" : "false";
  if (type.kind == Kind::count) return std::to_string(parse_count(text));
  if (type.kind == Kind::number) return fmt::format("{}", parse_number(text));
  for (const std::string& choice : type.choices) {
    if (same_name(choice, text)) return choice;
  }
  return text;
}

Config config_of(const Settings& settings) {
  Config config;
  for (const Key& key : config_keys()) {
    if (!settings.has(key.name)) continue;
    config.emplace(key.name, usual_spelling(key.type, settings.text(key.name)));
  }
  return config;
}

Settings::Map profile(const Preset& preset) {
  Settings::Map values =
      read_document(std::string(preset.text), "software", {std::string(preset.name)});
  if (const auto base = values.extract("software.base")) {
    values.merge(profile(find_preset("software", base.mapped().text).value()));
  }
  return values;
}

/// The settings that importing `command` would not bring back.
Config beyond_flags(const Config& config, const std::string& command) {
  const Preset usual = find_preset("software", "megatron").value();
  const Preset named = find_preset("software", config.at("software.name")).value_or(usual);
  Settings::Map values = profile(named);
  values.merge(profile(usual));
  Config implied = config_of({"", values});
  implied["training.routing_skew"] = "1";
  implied.try_emplace("software.pp_overlap", "false");  // As under plain 1F1B.
  for (const ImportedValue& value :
       megatron::to_config(megatron::read_launch(command, "")).values) {
    implied[value.key] = value.text;
  }

  Config missing;
  if (named.name != usual.name) missing["software.base"] = named.name;
  for (const auto& [key, text] : config) {
    const bool is_cost = key.starts_with("software.") && key != "software.name" &&
                         !key.starts_with("software.defaults.");
    const auto other = implied.find(key);
    const std::string expected =
        other == implied.end() ? std::string(find_key(key)->fallback) : other->second;
    if ((is_cost || key == "training.routing_skew") && text != expected) missing[key] = text;
  }
  return missing;
}

}  // namespace

std::string megatron_flags(const Scenario& scenario, const std::vector<int>& chunk_layers,
                           std::vector<std::string>& warnings) {
  refuse_sheets(scenario.settings, "--emit megatron");
  refuse_plan(scenario.settings, "--emit megatron");
  const Config config = config_of(scenario.settings);
  const std::string command = at_location(
      {scenario.settings.source()}, [&] { return megatron::launch_command(config, chunk_layers); });
  std::string comments;
  for (const auto& [key, text] : beyond_flags(config, command)) {
    comments += fmt::format("{}{}={}\n", megatron::key_comment, key, excerpt(text));
    warnings.push_back(fmt::format(
        "{} is {}, which no flag of Megatron expresses. A comment keeps it for `import`.", key,
        text));
  }
  return comments + command;
}

}  // namespace stepcast
