#include "scenario/config/written_keys.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "core/lists.h"

namespace stepcast {
namespace {

/// Each section's base, and then the keys, in the order of the docs.
std::vector<std::string> key_order(const Settings::Map& values) {
  std::vector<std::string> order;
  for (const Key& key : config_keys()) {
    for (const Section& section : config_sections()) {
      const std::string prefix = std::string(section.name) + ".";
      if (key.name.starts_with(prefix) && !contains(order, prefix + "base")) {
        order.push_back(prefix + "base");
      }
    }
    order.emplace_back(key.name);
    if (!key.name.ends_with(".*")) continue;
    // Each type's keys stay together.
    for (const auto& [name, setting] : values) {
      if (name.starts_with(key.name.substr(0, key.name.size() - 1))) order.push_back(name);
    }
  }
  return order;
}

std::string written_value(const std::string& key, const Setting& setting) {
  const Key* declared = find_key(key);
  if (declared != nullptr && declared->type.kind >= ValueType::Kind::records &&
      setting.text.find_first_of("[{") == 0)
    return " " + setting.text;
  if (setting.is_list) {
    YAML::Node list(split(setting.text, ","));
    list.SetStyle(YAML::EmitterStyle::Flow);
    return " " + YAML::Dump(list);
  }
  return setting.text.empty() ? "  # undetermined" : " " + YAML::Dump(YAML::Node(setting.text));
}

}  // namespace

std::string written_yaml(const Settings::Map& values) {
  std::string yaml;
  std::vector<std::string> open;
  for (const std::string& key : key_order(values)) {
    if (!values.contains(key)) continue;
    const std::vector<std::string> parts = split(key, ".");
    const auto shared = std::ranges::mismatch(open, parts).in2 - parts.begin();
    for (auto depth = shared; depth < std::ssize(parts); ++depth) {
      const bool is_last = depth + 1 == std::ssize(parts);
      yaml += fmt::format("{:{}}{}:{}\n", "", 2 * depth, parts[depth],
                          is_last ? written_value(key, values.at(key)) : "");
    }
    open = parts;
  }
  return yaml;
}

}  // namespace stepcast
