#include "scenario/config/schema.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/lists.h"
#include "scenario/keys/sections.h"
#include "scenario/scenario.h"

namespace stepcast {
namespace {

/// The declared names, and their prefixes up to each dot.
class KeyIndex {
 public:
  explicit KeyIndex(const Keys& keys) {
    for (const Key& key : keys) {
      const std::string_view name = key.name;
      keys_.emplace(name, &key);
      for (std::size_t dot = name.find('.'); dot < name.size(); dot = name.find('.', dot + 1)) {
        prefixes_.insert(name.substr(0, dot));
        if (name[dot + 1] == '*') before_stars_.insert(name.substr(0, dot + 1));
      }
    }
  }

  [[nodiscard]] const Key* find(std::string_view name) const {
    auto found = keys_.find(name);
    if (found == keys_.end()) found = keys_.find(as_declared(name));
    return found == keys_.end() ? nullptr : found->second;
  }

  [[nodiscard]] bool is_prefix(std::string_view name) const {
    return prefixes_.contains(name) || prefixes_.contains(as_declared(name));
  }

 private:
  /// With a `*` in place of the user's own name. Empty if there is none.
  [[nodiscard]] std::string as_declared(std::string_view name) const {
    for (const std::string_view start : before_stars_) {
      if (!name.starts_with(start)) continue;
      const std::size_t end = std::min(name.find('.', start.size()), name.size());
      if (end > start.size()) return std::string(start).append("*").append(name.substr(end));
    }
    return {};
  }

  std::unordered_map<std::string_view, const Key*> keys_;
  std::unordered_set<std::string_view> prefixes_;
  std::set<std::string_view> before_stars_;
};

const KeyIndex& key_index() {
  static const KeyIndex index(config_keys());
  return index;
}

Keys declare_config_keys() {
  using namespace key_type;
  using used_by::all;
  // clang-format off
  return join_keys({{
    {"version", count("1", "1"), "1", "The version of the config format."},
    {"name", text(), "", "The label of the results. The default is the config file's name."},
  }, model_keys(), cluster_keys(), training_keys(), training_run_keys(), parallel_keys(), software_keys(), purchase_keys(), {
    {"simulation.network", choice({"analytic", "flow"}), "analytic", all, "The [network model](how-it-works/routing.md#the-two-models). With `flow`, each of a collective's flows has its own rate."},
    {"simulation.routing", choice({"spread", "ecmp", "adaptive"}), "spread", all,
     "The [routing](how-it-works/routing.md#routing). `spread` uses all shortest paths. `ecmp` uses one that a hash picks, and needs `network: flow`. `adaptive`, the default on a dragonfly, also uses longer paths where that is faster."},
    {"simulation.jitter", number("0", "1"), "0", all, "The relative standard deviation of each device's speed from step to step."},
    {"simulation.jitter_steps", count("2", "10000"), "20", all, "The number of steps that are simulated with `jitter`."},
    {"simulation.document_steps", count("2", "10000"), "10", Presence::hidden_default, used_by::run_only, "The number of steps that are simulated when `training.documents` has several lengths."},
    {"simulation.seed", count("0", "9007199254740991"), "0", all, member<&Scenario::seed>, "The random seed for `verify`, `ecmp` routing, `jitter` and the drawing of documents."},
  }});
  // clang-format on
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
                                             {"purchase"},
                                             {"simulation", "", used_by::all}};
  return sections;
}

const Key* find_key(std::string_view name) { return key_index().find(name); }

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

bool is_key_prefix(std::string_view name) { return key_index().is_prefix(name); }

}  // namespace stepcast
