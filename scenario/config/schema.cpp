#include "scenario/config/schema.h"

#include <algorithm>
#include <unordered_map>

namespace stepcast {
namespace {

/// What follows `name` in the declared name. Absent if that doesn't start with it.
std::optional<std::string_view> rest_of_key(std::string_view declared, std::string_view name) {
  if (const std::size_t star = declared.find('*'); star < name.size()) {
    if (!name.starts_with(declared.substr(0, star)) || name[star] == '.') return std::nullopt;
    return rest_of_key(declared.substr(star + 1),
                       name.substr(std::min(name.find('.', star), name.size())));
  }
  return declared.starts_with(name) ? std::optional(declared.substr(name.size())) : std::nullopt;
}

}  // namespace

bool matches_key(std::string_view declared, std::string_view name) {
  return rest_of_key(declared, name) == "";
}

const Key* find_key(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Key*> all;
    for (const Key& key : config_keys()) all.emplace(key.name, &key);
    return all;
  }();
  if (const auto found = by_name.find(name); found != by_name.end()) return found->second;
  const auto found = std::ranges::find_if(
      config_keys(), [&](const Key& key) { return matches_key(key.name, name); });
  return found == config_keys().end() ? nullptr : &*found;
}

const Section* find_section(std::string_view name) {
  const auto found = std::ranges::find(config_sections(), name, &Section::name);
  return found == config_sections().end() ? nullptr : &*found;
}

bool is_key_prefix(std::string_view name) {
  return std::ranges::any_of(config_keys(), [&](const Key& key) {
    return rest_of_key(key.name, name).value_or("").starts_with('.');
  });
}

}  // namespace stepcast
