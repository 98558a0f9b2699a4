#include "scenario/config/study.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "core/lists.h"
#include "core/plain_text.h"
#include "scenario/config/document.h"
#include "scenario/config/read_job.h"

namespace stepcast {
namespace {

/// Each cluster takes a whole search.
constexpr std::size_t max_compared_clusters = 1000;

std::string label_of(const std::string& key, const Settings::Map& values) {
  if (const auto name = values.find(key + ".name"); name != values.end()) return name->second.text;
  std::string label;
  for (const auto& [name, setting] : values) {
    if (!label.empty()) label += ", ";
    if (name != key && name != key + ".base") label.append(name, key.size() + 1).append(": ");
    label += setting.text;
  }
  return label;
}

Choice read_choice(const std::string& key, const YAML::Node& node, const Origin& origin) {
  Settings::Map values = read_node(node, key, origin);
  std::string label = label_of(key, values);
  return {key, label.empty() ? "default" : std::move(label), origin.location_of(node),
          std::move(values)};
}

/// A single value counts as a list of one.
std::vector<Choice> read_choices(const std::string& key, const YAML::Node& node,
                                 const Location& where, const Origin& origin) {
  if (node.IsScalar()) {
    const Key* known = find_key(key);
    if (known != nullptr && known->type.kind == ValueType::Kind::count &&
        contains(node.Scalar(), ',')) {
      throw InputError(where,
                       fmt::format("{} is '{}'. Put a list in brackets, as in [2, 4, 8], and "
                                   "leave commas out of a number.",
                                   key, excerpt(node.Scalar())));
    }
    return {read_choice(key, node, origin)};
  }
  if (!node.IsSequence() || node.size() == 0) {
    throw InputError(where, key + " has no values to take. List them, as in [2, 4, 8].");
  }
  std::vector<Choice> choices;
  for (const YAML::Node& item : node) choices.push_back(read_choice(key, item, origin));
  return choices;
}

void read_variables(const std::string& key, const YAML::Node& node, const Location& where,
                    const Origin& origin, std::vector<Variable>& variables) {
  if (usual_key(key) != key) return read_variables(usual_key(key), node, where, origin, variables);
  if (key.empty() && node.IsNull()) return;
  if (node.IsMap() && (key.empty() || is_key_prefix(key))) {
    for (const auto& entry : node) {
      read_variables(entry_key(key, entry.first, origin), entry.second,
                     origin.location_of(entry.first), origin, variables);
    }
    return;
  }
  if (key.empty() || is_study_section(key)) {
    throw InputError(where, "give each key a list of values, as in {parallel.tp: [2, 4, 8]}.");
  }
  if (const auto earlier = std::ranges::find(variables, key, &Variable::key);
      earlier != variables.end()) {
    throw InputError(
        where, fmt::format("{} is listed here, and at {}. Keep one.", key, earlier->where.text()));
  }
  variables.push_back({key, where, read_choices(key, node, where, origin)});
}

/// Adds one key or section of an entry's `set`, or of a job.
void read_change(const YAML::Node& name, const YAML::Node& value, const Origin& origin,
                 std::vector<Choice>& changes) {
  const std::string key = entry_key("", name, origin);
  const Location where = origin.location_of(name);
  Choice choice = read_choice(key, value, origin);
  const auto is_common = [](const auto& entry) {
    return entry.first.starts_with("purchase.") || entry.first == "training.deadline" ||
           entry.first == "training.budget";
  };
  const auto common = std::ranges::find_if(choice.values, is_common);
  if (is_study_section(key) || common != choice.values.end()) {
    throw InputError(where, fmt::format("{} holds for the whole comparison. Move it to the top of "
                                        "the config.",
                                        is_study_section(key) ? key : common->first));
  }
  if (key.starts_with("cluster"))
    throw InputError(where, key + " describes the cluster. Move it into an entry under compare.");
  changes.push_back(std::move(choice));
}

void read_changes(const YAML::Node& node, const Origin& origin, std::vector<Choice>& changes) {
  if (!node.IsMap() && !node.IsNull()) {
    throw InputError(origin.location_of(node),
                     "set must be `key: value` pairs, as in {training.precision: fp8}.");
  }
  for (const auto& entry : node) read_change(entry.first, entry.second, origin, changes);
}

std::vector<ComparedJob> read_jobs(const YAML::Node& node, const Origin& origin) {
  constexpr std::size_t max_jobs = 100;
  const auto is_mapping = [](const YAML::Node& item) { return item.IsMap(); };
  if (node.IsNull()) return {};
  if (!node.IsSequence() || node.size() > max_jobs ||
      !std::all_of(node.begin(), node.end(), is_mapping)) {
    throw InputError(
        origin.location_of(node),
        fmt::format("jobs must be a list of up to {} named sets of keys, as in [{{name: "
                    "long, training.seq_len: 65536}}].",
                    max_jobs));
  }
  std::vector<ComparedJob> jobs;
  for (const YAML::Node& item : node) {
    ComparedJob job{.where = origin.location_of(item)};
    for (const auto& entry : item) {
      const std::string key = entry_key("", entry.first, origin);
      if (key == "name") {
        job.name = read_choice(key, entry.second, origin).label;
      } else if (key == "set") {
        read_changes(entry.second, origin, job.changes);
      } else {
        read_change(entry.first, entry.second, origin, job.changes);
      }
    }
    if (job.name.empty() || std::ranges::count(jobs, job.name, &ComparedJob::name) > 0)
      throw InputError(job.where, "this job has no name of its own. Give it one under `name`.");
    jobs.push_back(std::move(job));
  }
  return jobs;
}

ComparedCluster read_contender(const YAML::Node& node, const Origin& origin) {
  const Location where = origin.location_of(node);
  if (!node.IsMap()) {
    Choice preset = read_choice("cluster", node, origin);
    return {preset.label, preset};
  }
  ComparedCluster contender;
  YAML::Node rest(YAML::NodeType::Map);
  for (const auto& entry : node) {
    if (trimmed(entry.first.Scalar()) == "devices" && contender.sizes.empty()) {
      contender.sizes = read_choices("cluster.devices", entry.second, where, origin);
    } else if (trimmed(entry.first.Scalar()) == "set") {
      read_changes(entry.second, origin, contender.changes);
    } else {
      rest.force_insert(entry.first, entry.second);
    }
  }
  contender.cluster = read_choice("cluster", rest, origin);
  contender.cluster.where = where;
  const Settings::Map& values = contender.cluster.values;
  const auto name = values.find(values.contains("cluster.name") ? "cluster.name" : "cluster.base");
  if (name == values.end()) throw InputError(where, "this cluster has no name. Add `name:`.");
  contender.name = name->second.text;
  return contender;
}

std::vector<ComparedCluster> read_contenders(const YAML::Node& node, const Origin& origin) {
  if (node.IsNull()) return {};
  if (!node.IsSequence()) {
    throw InputError(origin.location_of(node),
                     "compare must be a list of clusters, as in [{name: h100, base: dgx-h100}].");
  }
  if (node.size() > max_compared_clusters) {
    throw InputError(origin.location_of(node),
                     fmt::format("compare lists {} clusters, and the limit is {}.", node.size(),
                                 max_compared_clusters));
  }
  std::vector<ComparedCluster> contenders;
  for (const YAML::Node& item : node) {
    ComparedCluster contender = read_contender(item, origin);
    if (std::ranges::count(contenders, contender.name, &ComparedCluster::name) > 0) {
      throw InputError(
          contender.cluster.where,
          fmt::format("two clusters are called '{}'. Give each its own `name`.", contender.name));
    }
    contenders.push_back(std::move(contender));
  }
  return contenders;
}

std::string key_of(const std::string& assignment) {
  return trimmed(assignment.substr(0, assignment.find('=')));
}

bool overrides_study_section(const std::string& assignment) {
  const std::string key = key_of(assignment);
  return assignment.find('=') != std::string::npos &&
         (is_study_section(key) || key.starts_with("sweep.") || key.starts_with("search."));
}

/// With an empty `key`, `node` replaces all the variables.
void override_variables(std::vector<Variable>& variables, const std::string& key,
                        const YAML::Node& node, const Origin& origin) {
  std::vector<Variable> changed;
  read_variables(key, node, {origin.source}, origin, changed);
  if (key.empty()) variables.clear();
  for (Variable& variable : changed) {
    const auto old = std::ranges::find(variables, variable.key, &Variable::key);
    (old == variables.end() ? variables.emplace_back() : *old) = std::move(variable);
  }
}

/// A variable that `--set` overrides keeps only that value.
void pin(std::vector<Variable>& variables, const Settings::Map& overridden) {
  for (Variable& variable : variables) {
    const std::string base = variable.key + ".base";
    const auto value = overridden.find(overridden.contains(base) ? base : variable.key);
    if (value == overridden.end()) continue;
    variable.choices = {{variable.key, value->second.text, value->second.where, {*value}}};
  }
}

/// A section goes before the keys inside it, which it would otherwise replace.
void sort_sections_first(std::vector<const Choice*>& choices) {
  std::ranges::stable_sort(
      choices, {}, [](const Choice* choice) { return std::ranges::count(choice->key, '.'); });
}

}  // namespace

Study::Study(const std::string& path, const std::vector<std::string>& overrides,
             const std::optional<std::string>& text)
    : source_(path) {
  std::vector<std::string> key_overrides = overrides;
  std::erase_if(key_overrides, overrides_study_section);
  for (const std::string& assignment : key_overrides) apply_override(overridden_, assignment);
  ConfigFile file = read_config_file(path, key_overrides, text);
  given_ = std::move(file.values);
  source_names_ = {file.origin.source, path};
  for (const std::string& assignment : overrides) source_names_.push_back("--set " + assignment);

  for (const auto& entry : parse_document(file.text, file.origin)) {
    const std::string key = trimmed(entry.first.Scalar());
    const Location where = file.origin.location_of(entry.first);
    if (key == "sweep") read_variables("", entry.second, where, file.origin, sweep_);
    if (key == "search") read_variables("", entry.second, where, file.origin, search_);
    if (key == "compare" && !compare_.empty())
      throw InputError(where, "compare is given twice. Join the two lists.");
    if (key == "compare") compare_ = read_contenders(entry.second, file.origin);
    if (key == "jobs" && !jobs_.empty())
      throw InputError(where, "jobs is given twice. Join the two lists.");
    if (key == "jobs") jobs_ = read_jobs(entry.second, file.origin);
  }
  for (const std::string& assignment : overrides) {
    if (overrides_study_section(assignment)) override_lists(assignment);
  }
  pin(sweep_, overridden_);
  pin(search_, overridden_);
  overridden_.erase("cluster.base");  // It would replace every cluster under `compare`.
  try {
    resolved_ = settings();
    if (!sweep_.empty() && !resolved_->has("model.sheets")) {
      Settings with_model = *resolved_;
      remember_model(with_model);
      with_model_ = std::move(with_model);
    }
  } catch (const InputError&) {
    with_model_.reset();  // A choice may still mend it.
  }
  if (!overridden_.contains("cluster.devices")) return;
  for (ComparedCluster& contender : compare_) contender.sizes.clear();
}

void Study::override_lists(const std::string& assignment) {
  const Origin origin{.source = "--set " + assignment, .from_user = true, .has_lines = false};
  const YAML::Node node = parse_document(assignment.substr(assignment.find('=') + 1), origin);
  const std::string key = key_of(assignment);
  const std::size_t dot = key.find('.');
  if (key == "compare") {
    compare_ = read_contenders(node, origin);
  } else if (key == "jobs") {
    jobs_ = read_jobs(node, origin);
  } else {
    override_variables(key.starts_with("sweep") ? sweep_ : search_,
                       dot == std::string::npos ? "" : key.substr(dot + 1), node, origin);
  }
}

Settings Study::settings(std::vector<const Choice*> choices) const {
  sort_sections_first(choices);
  const auto any_key = [&](bool (*is_such)(std::string_view)) {
    return std::ranges::any_of(choices, [&](const Choice* choice) {
      return std::ranges::any_of(choice->values, is_such, &Settings::Map::value_type::first);
    });
  };
  if (resolved_ && !any_key(affects_resolution)) {
    const bool keeps_model = with_model_ && !choices.empty() && !any_key(affects_model);
    Settings settings = keeps_model ? *with_model_ : *resolved_;
    for (const Choice* choice : choices) {
      for (const auto& [key, setting] : choice->values) {
        if (!overridden_.contains(key)) settings.replace(key, setting);
      }
    }
    return settings;
  }
  return resolve_settings(source_, written(choices));
}

Settings::Map Study::written(std::vector<const Choice*> choices) const {
  sort_sections_first(choices);
  Settings::Map values = given_;
  for (const Choice* choice : choices) apply_changes(values, choice->key, choice->values);
  apply_changes(values, "", overridden_);
  return values;
}

std::string Study::cause_of(const std::exception& error) const {
  std::string message = error.what();
  for (const std::string& name : source_names_) {
    if (message.starts_with(name + ":")) return message.substr(message.find(": ", name.size()) + 2);
  }
  return message;
}

}  // namespace stepcast
