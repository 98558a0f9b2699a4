#include "scenario/config/settings.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "core/quantity.h"
#include "scenario/config/schema.h"

namespace stepcast {

const Setting& Settings::at(std::string_view key) const {
  const auto found = values_.find(key);
  if (found != values_.end()) return found->second;

  // Point at the section that should hold it, if the user wrote any of that.
  const std::string_view section = key.substr(0, key.find('.'));
  Location where{source_};
  for (const auto& [name, setting] : values_) {
    const bool earlier = where.line == 0 || setting.where.line < where.line;
    if (name.starts_with(section) && setting.where.source == source_ && earlier)
      where = setting.where;
  }
  const Section* known = find_section(section);
  const bool has_presets = known != nullptr && !known->presets.empty();
  throw InputError(where,
                   fmt::format("{} is missing. Add it under `{}:`{}.", key, section,
                               has_presets ? ", or start from one of `stepcast presets`" : ""));
}

int Settings::count(std::string_view key) const { return static_cast<int>(parse_count(text(key))); }

double Settings::number(std::string_view key) const { return parse_number(text(key)); }

bool Settings::flag(std::string_view key) const { return parse_flag(text(key)); }

void Settings::set(const std::string& key, std::string text) {
  values_[key] = {.text = std::move(text)};
}

void Settings::set_default(const std::string& key, std::string text) {
  if (!has(key)) set(key, std::move(text));
}

InputError Settings::error(std::initializer_list<std::string_view> keys,
                           const std::string& message) const {
  for (const std::string_view key : keys) {
    if (has(key) && at(key).from_user) return {at(key).where, message};
  }
  return {Location{source_}, message};
}

std::string Settings::to_yaml(const std::string& section) const {
  YAML::Node root(YAML::NodeType::Map);
  for (const Key& key : config_keys()) {
    if (!has(key.name)) continue;
    YAML::Node node = root;
    for (const std::string& part : split(key.name, ".")) node.reset(node[part]);
    const Setting& setting = at(key.name);
    if (setting.is_list) {
      node = split(setting.text, ",");
      node.SetStyle(YAML::EmitterStyle::Flow);
    } else if (key.type.kind == ValueType::Kind::records) {
      node = YAML::Load(setting.text);
    } else {
      node = setting.text;
    }
  }
  return YAML::Dump(section.empty() ? root : root[section]) + "\n";
}

}  // namespace stepcast
