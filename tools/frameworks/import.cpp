#include "tools/frameworks/import.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/plain_text.h"
#include "formats/imported.h"
#include "scenario/config/document.h"
#include "scenario/config/written_keys.h"
#include "tools/frameworks/import_file.h"

namespace stepcast {
namespace {

constexpr std::size_t longest_remark = 2000;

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

ImportedConfig import_config(ImportSource source, const std::vector<std::string>& overrides) {
  source.given = given_keys(overrides);
  const std::string& path = source.path;
  std::vector<std::string> warnings;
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
      (!source.invocation.arguments && says("depends on the condition"))) {
    warnings.emplace_back(
        "if the script takes arguments or variables, give them after -- and with --env "
        "NAME=VALUE.");
  }
  return {header + written_yaml(values), values, warnings};
}

}  // namespace stepcast
