#include "tools/frameworks/import.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "core/lists.h"
#include "core/plain_text.h"
#include "formats/imported.h"
#include "scenario/config/document.h"
#include "scenario/config/schema.h"
#include "tools/frameworks/import_file.h"

namespace stepcast {
namespace {

constexpr std::size_t longest_remark = 2000;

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
    if (key.name != "model.layer_types.*") continue;
    // Each type's keys stay together.
    for (const auto& [name, setting] : values) {
      if (name.starts_with("model.layer_types.")) order.push_back(name);
    }
  }
  return order;
}

std::string value_text(const std::string& key, const Setting& setting) {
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

std::string to_yaml(const Settings::Map& values) {
  std::string yaml;
  std::vector<std::string> open;
  for (const std::string& key : key_order(values)) {
    if (!values.contains(key)) continue;
    const std::vector<std::string> parts = split(key, ".");
    const auto shared = std::ranges::mismatch(open, parts).in2 - parts.begin();
    for (auto depth = shared; depth < std::ssize(parts); ++depth) {
      const bool is_last = depth + 1 == std::ssize(parts);
      yaml += fmt::format("{:{}}{}:{}\n", "", 2 * depth, parts[depth],
                          is_last ? value_text(key, values.at(key)) : "");
    }
    open = parts;
  }
  return yaml;
}

std::vector<std::string> comments_on(const Imported& imported, const Settings::Map& values) {
  std::vector<std::string> remarks;
  remarks.reserve(imported.unmodelled.size());
  for (const std::string& what : imported.unmodelled) remarks.push_back("not modelled: " + what);
  if (!imported.unknown.empty()) {
    remarks.push_back(
        fmt::format("unknown, so not modelled: {}", fmt::join(imported.unknown, " ")));
  }
  for (const std::string& what : imported.undetermined) {
    const bool is_settled = std::ranges::all_of(
        split(what.substr(0, what.find(':')), ","), [&](const std::string& key) {
          return values.contains(key) && values.at(key).where.source.starts_with("--set ");
        });
    if (!is_settled) remarks.push_back("undetermined: " + what);
  }
  return remarks;
}

std::string measured_comment(const ImportSource& log, Settings::Map values) {
  std::erase_if(values, [](const auto& entry) { return entry.second.text.empty(); });
  try {
    const LogFigures figures = read_training_figures(log, {log.path, std::move(values)});
    return fmt::format("# In the log, the median step takes {:.4g} s.\n", figures.step_seconds);
  } catch (const InputError& error) {
    // The job is worth having even from a log that ends before its steps.
    return "# It gives no step time. " + excerpt(error.what(), longest_remark) + "\n";
  }
}

}  // namespace

std::string import_config(const std::string& path, const shell::Invocation& invocation,
                          const std::vector<std::string>& overrides,
                          std::vector<std::string>& warnings) {
  const ImportSource source{read_text(path, 1024_MiB), path, invocation, given_keys(overrides)};
  const Imported imported = import_source(source);
  Settings::Map values = read_imported(imported);
  for (const std::string& assignment : overrides) apply_override(values, assignment);
  // Naming a cluster replaces its section, but the job's slices keep their size.
  if (const ImportedValue* slice = imported.find("cluster.scale_up.size"))
    values.try_emplace(slice->key, Setting{slice->text, false, slice->where});

  std::string header = "# Imported from " + excerpt(path, longest_remark) + ".\n";
  if (!values.contains("cluster.base") && !values.contains("cluster.device.memory")) {
    header +=
        "# The file names no hardware. Add `base: dgx-h100` or another preset under `cluster:`,\n"
        "# or pass --set cluster=dgx-h100 to `import` or `run`.\n";
  }
  if (!values.contains("training.seq_len") || !values.contains("training.global_batch")) {
    header += "# It describes only a model. Add training.seq_len and training.global_batch.\n";
  }
  if (is_training_log(source.text)) header += measured_comment(source, values);
  for (const std::string& remark : comments_on(imported, values)) {
    warnings.push_back(excerpt(remark, longest_remark));
    header += "# " + warnings.back() + "\n";
  }
  const auto says = [&](const char* cause) { return header.find(cause) != std::string::npos; };
  if (says("is not set in the script") ||
      (!invocation.arguments && says("depends on the condition"))) {
    warnings.emplace_back(
        "if the script takes arguments or variables, give them after -- and with --env "
        "NAME=VALUE.");
  }
  return header + to_yaml(values);
}

}  // namespace stepcast
