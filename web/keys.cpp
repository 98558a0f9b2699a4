#include "web/keys.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "core/lists.h"
#include "core/plain_text.h"
#include "scenario/analysis/legal_values.h"
#include "scenario/config/document.h"
#include "scenario/config/presets.h"
#include "scenario/config/written_keys.h"

namespace stepcast::web {
namespace {

constexpr const char* no_keys = "version: 1";
constexpr std::string_view override_prefix = "--set ";

bool is_list_of_page(std::string_view key) { return key == "compare" || key == "jobs"; }

Json json_of_yaml(const YAML::Node& node) {
  if (node.IsScalar()) return node.Scalar();
  Json json = node.IsMap() ? Json::object() : Json::array();
  for (const auto& item : node) {
    if (node.IsMap()) {
      json[item.first.Scalar()] = json_of_yaml(item.second);
    } else {
      json.push_back(json_of_yaml(item));
    }
  }
  return json;
}

/// Replaces each base that is a file by the keys that the user's files give.
void spell_out_files(Settings::Map& values, const std::string& source) {
  const auto names_file = [&](const Section& section) {
    const auto base = values.find(std::string(section.name) + ".base");
    return base != values.end() && !find_preset(section.presets, base->second.text);
  };
  if (std::ranges::none_of(config_sections(), names_file)) return;
  const Settings::Map resolved = resolve_settings(source, values).values();
  for (const Section& section : config_sections()) {
    if (!names_file(section)) continue;
    const std::string prefix = std::string(section.name) + ".";
    std::erase_if(values, [&](const auto& entry) { return entry.first.starts_with(prefix); });
    for (const auto& [key, setting] : resolved) {
      const bool is_default =
          setting.where.source.empty() && setting.text == find_key(key)->fallback;
      if (key.starts_with(prefix) && !is_default) values[key] = setting;
    }
  }
}

/// The key whose override the error is placed at, or empty.
std::string key_at(const InputError& error) {
  if (error.where() == nullptr || !error.where()->source.starts_with(override_prefix)) return "";
  const std::string assignment = error.where()->source.substr(override_prefix.size());
  return assignment.substr(0, assignment.find('='));
}

/// Finds the field that can mend the job alone.
void add_legal_values(Json& answer, const Json& keys, std::vector<std::string> suspects) {
  const Settings settings = settings_of(keys);
  const std::string message = answer["message"];
  for (const auto& entry : keys.items()) {
    if (message.find(entry.key()) != std::string::npos) suspects.push_back(entry.key());
  }
  for (const std::string& key : suspects) {
    const std::vector<std::string> legal = legal_values(settings, key);
    if (legal.empty()) continue;
    // The message's own suggestions pass only the check that it is from.
    answer["message"] = message.substr(0, message.find(" Try "));
    answer["key"] = key;
    answer["legal"] = legal;
    return;
  }
}

}  // namespace

PageJob job_of_config(const ConfigInput& config) {
  ConfigFile file = read_config_file(config.name, config.overrides, config.text);
  spell_out_files(file.values, file.origin.source);
  PageJob job;
  for (const auto& [key, setting] : file.values) job.keys[key] = override_text(setting);
  const auto add_study = [&](const std::string& key, const YAML::Node& value) {
    const std::string section = key.substr(0, key.find('.'));
    if (is_list_of_page(key) && value.IsSequence()) {
      for (Json& entry : job.keys[key] = json_of_yaml(value)) {
        if (!entry.is_object()) entry = {{"base", entry}};  // A preset's name.
      }
    } else if (is_study_section(section)) {
      job.warnings.push_back(fmt::format("the page leaves out `{}`.", excerpt(key)));
    }
  };
  for (const auto& entry : parse_document(file.text, file.origin))
    add_study(entry.first.Scalar(), entry.second);
  for (const std::string& assignment : config.overrides) {
    const std::size_t equals = assignment.find('=');
    const std::string key = trimmed(assignment.substr(0, equals));
    if (is_study_section(key.substr(0, key.find('.'))))
      add_study(key, parse_document(assignment.substr(equals + 1), file.origin));
  }
  return job;
}

Json page_keys(Json keys) {
  for (Json& value : keys) {
    if (value.is_array())
      value = fmt::format("[{}]", fmt::join(value.get<std::vector<std::string>>(), ", "));
  }
  return keys;
}

bool is_own_config(const std::string& text) {
  try {
    const YAML::Node root = parse_document(plain_text(text), {.from_user = true});
    const auto is_ours = [](const auto& entry) {
      const std::string& key = entry.first.Scalar();
      return is_key_prefix(key.substr(0, key.find('.'))) || is_study_section(key) ||
             find_key(key) != nullptr;
    };
    return root.IsMap() && 2 * std::count_if(root.begin(), root.end(), is_ours) > length(root);
  } catch (const InputError&) {
    // Its own reader names the line of a mistake.
    return text.find("\ncluster:") != std::string::npos || text.starts_with("model:");
  }
}

Arguments arguments_of(const Json& keys) {
  Arguments arguments{
      .values = {{"config", {job_name}}}, .config_text = no_keys, .shows_figures = true};
  std::vector<std::string>& overrides = arguments.values["set"];
  for (const auto& entry : keys.items()) {
    const std::string& key = entry.key();
    const Location field{fmt::format("{}{}=", override_prefix, key)};
    if (is_list_of_page(key)) continue;
    if (!entry.value().is_string() || is_study_section(key.substr(0, key.find_first_of(".=")))) {
      throw InputError(field, excerpt(key) + " is not a key with a text as its value.");
    }
    if (trimmed(entry.value().get<std::string>()).empty())
      throw InputError(field, excerpt(key) + " is open in what was imported. Give it a value.");
    overrides.push_back(key + "=" + entry.value().get<std::string>());
  }
  return arguments;
}

Settings settings_of(const Json& keys) {
  return load_settings(job_name, arguments_of(keys).values.at("set"), no_keys);
}

std::string config_text(const Json& keys) {
  std::string text =
      written_yaml(read_config_file(job_name, arguments_of(keys).values.at("set"), no_keys).values);
  for (const auto& entry : keys.items()) {
    if (!is_list_of_page(entry.key()) || entry.value().empty()) continue;
    text += entry.key() + ":\n";
    for (const Json& item : entry.value()) text += "  - " + item.dump() + "\n";
  }
  return text;
}

Json error_of(const InputError& error, const Json& keys, const std::string& edited) {
  std::string message = error.what();
  const std::string key = key_at(error);
  if (!key.empty() || (error.where() != nullptr && error.where()->source == job_name))
    message.erase(0, error.where()->text().size() + 2);
  Json answer{{"message", message}, {"key", key}, {"blamed", key}, {"legal", Json::array()}};
  const std::string first_word = message.substr(0, message.find(' '));
  if (key.empty() && find_key(first_word) != nullptr) answer["key"] = first_word;
  try {
    if (!edited.empty() || answer["key"] != "")
      add_legal_values(answer, keys, {edited, answer["key"]});
  } catch (const InputError&) {
    return answer;  // A value is malformed, and the message says what its key takes.
  }
  return answer;
}

}  // namespace stepcast::web
