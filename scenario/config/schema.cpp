#include "scenario/config/schema.h"

#include <algorithm>
#include <unordered_map>

#include "core/lists.h"
#include "scenario/config/unbuilt.h"
#include "scenario/keys/sections.h"
#include "scenario/scenario.h"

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

Keys declare_config_keys() {
  using namespace key_type;
  using used_by::all;
  // clang-format off
  Keys keys = join_keys({{
    {"version", count("1", "1"), "1", "The version of the config format."},
    {"name", text(), "", "The label of the results. The default is the config file's name."},
  }, model_keys(), cluster_keys(), training_keys(), training_run_keys(), parallel_keys(), software_keys(), {
    {"simulation.network", choice({"analytic", "flow"}), "analytic", all, "The [network model](how-it-works/routing.md#the-two-models). With `flow`, each of a collective's flows has its own rate."},
    {"simulation.routing", choice({"spread", "ecmp", "adaptive"}), "spread", all,
     "The [routing](how-it-works/routing.md#routing). `spread` uses all shortest paths. `ecmp` uses one that a hash picks, and needs `network: flow`. `adaptive`, the default on a dragonfly, also uses longer paths where that is faster."},
    {"simulation.jitter", number("0", "1"), "0", all, "The relative standard deviation of each device's speed from step to step."},
    {"simulation.jitter_steps", count("2", "10000"), "20", all, "The number of steps that are simulated with `jitter`."},
    {"simulation.seed", count("0", "9007199254740991"), "0", all, member<&Scenario::seed>, "The random seed for `verify`, `ecmp` routing and `jitter`."},
  }});
  // clang-format on
  for (Key& key : keys) key.type.planned = planned_choices(key.name);
  return keys;
}

}  // namespace

const Keys& config_keys() {
  static const Keys keys = declare_config_keys();
  return keys;
}

const std::vector<Section>& config_sections() {
  static const std::vector<Section> sections{{"model", "models", {}},
                                             {"cluster", "clusters", used_by::all},
                                             {"cluster.device", "devices", used_by::all},
                                             {"training"},
                                             {"training.precision_recipe", "recipes", {}},
                                             {"parallel"},
                                             {"software", "software", used_by::all},
                                             {"simulation", "", used_by::all}};
  return sections;
}

const Key* find_key(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Key*> all;
    for (const Key& key : config_keys()) all.emplace(key.name, &key);
    return all;
  }();
  if (const auto found = by_name.find(name); found != by_name.end()) return found->second;
  const auto found = std::ranges::find_if(
      config_keys(), [&](const Key& key) { return rest_of_key(key.name, name) == ""; });
  return found == config_keys().end() ? nullptr : &*found;
}

const Section* find_section(std::string_view name) {
  const auto found = std::ranges::find(config_sections(), name, &Section::name);
  return found == config_sections().end() ? nullptr : &*found;
}

std::vector<std::string> config_names() {
  std::vector<std::string> names;
  for (const Section& section : config_sections())
    names.push_back(std::string(section.name) + ".base");
  for (const Key& key : config_keys()) {
    for (std::size_t end = 0; end != std::string::npos;) {
      end = key.name.find('.', end + 1);
      if (!contains(names, key.name.substr(0, end))) names.push_back(key.name.substr(0, end));
    }
  }
  return names;
}

KeyUses uses_of(std::string_view key) {
  if (const Key* known = find_key(key)) return known->uses;
  const Section* section = find_section(key.substr(0, key.rfind(".base")));
  return section != nullptr ? section->uses : used_by::run_only;
}

bool is_key_prefix(std::string_view name) {
  return std::ranges::any_of(config_keys(), [&](const Key& key) {
    return rest_of_key(key.name, name).value_or("").starts_with('.');
  });
}

}  // namespace stepcast
