#include "results/run_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/seal.h"
#include "results/fields.h"
#include "results/network/links.h"
#include "results/timeline.h"
#include "scenario/config/read_plan.h"

namespace stepcast {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view plan_opening = "{\n  \"format\": \"stepcast-plan\"";

std::string config_opening(std::string_view body) {
  return fmt::format("# Resolved by Stepcast, to reproduce the run. Checksum {}.", crc_text(body));
}

/// The resolved config is the one that people edit, so its first line vouches for the rest.
std::string unedited_opening(std::string_view text) {
  take_line(text);
  return config_opening(text) + "\n";
}

/// Whatever lies in a folder for results may be of any size.
std::string config_text(const fs::path& folder) {
  return first_bytes(folder / "config.yaml", 16 << 20);
}

void check_not_the_input(const fs::path& folder, const Settings& settings) {
  std::error_code missing;
  if (!fs::equivalent(settings.source(), folder / "config.yaml", missing)) return;
  const std::vector<std::string> kept = lines_of(settings.to_yaml());
  for (const std::string& line : lines_of(config_text(folder))) {
    if (line.starts_with('#') || contains(kept, line)) continue;
    throw InputError(fmt::format(
        "{} is the input, and would be lost, as this job differs from it. Choose another folder.",
        settings.source()));
  }
}

}  // namespace

bool is_earlier_output(const fs::path& path, std::string_view opening, std::string_view command) {
  std::error_code unreadable;
  if (!fs::is_regular_file(path, unreadable) || fs::is_empty(path, unreadable)) return false;
  if (first_bytes(path, opening.size()) == opening) return true;
  throw InputError(fmt::format(
      "{} is not as {} writes it, and would be lost. Choose another path.", path.string(),
      command.empty() ? "Stepcast" : fmt::format("`stepcast {}`", command)));
}

bool has_earlier_config(const fs::path& folder) {
  return is_earlier_output(folder / "config.yaml", unedited_opening(config_text(folder)));
}

bool has_unedited_config(const fs::path& folder) {
  const std::string text = config_text(folder);
  return text.starts_with(unedited_opening(text));
}

bool is_earlier_result(const fs::path& path, std::string_view opening, std::string_view command) {
  if (!is_earlier_output(path, opening, command)) return false;
  check_listed(path, config_text(path.parent_path()));
  return true;
}

bool is_earlier_table(const fs::path& path, std::string_view opening, std::string_view command,
                      const std::string& header) {
  if (!is_earlier_output(path, opening, command)) return false;
  const std::string text = read_file(path, 4096_MiB);
  const std::vector<std::string> known = split(header, ",");
  const std::vector<std::string> columns = split(text.substr(0, text.find('\n')), ",");
  bool is_whole =
      text.ends_with('\n') &&
      std::ranges::all_of(columns, [&](const std::string& name) { return contains(known, name); });
  bool is_quoted = false;
  std::size_t cells = 1;
  for (const char letter : text) {
    is_quoted = is_quoted != (letter == '"');
    if (is_quoted) continue;
    cells += letter == ',' ? 1 : 0;
    if (letter == '\r' || (letter == '\n' && std::exchange(cells, 1) != columns.size()))
      is_whole = false;
  }
  if (!is_whole) throw edited_file_error(path);
  return true;
}

void add_config(OutputFiles& files, const fs::path& folder, const Settings& settings,
                const std::string& list) {
  check_not_the_input(folder, settings);
  files.add(folder / "config.yaml", [&](std::ostream& out) {
    const std::string body = (list.empty() ? "" : "# " + list + "\n") + settings.to_yaml();
    out << config_opening(body) << '\n' << body;
  });
}

bool has_earlier_run(const fs::path& folder) {
  bool any = has_earlier_config(folder);
  any = is_earlier_result(folder / "results.csv", "name,status,", "run") || any;
  any = is_earlier_result(folder / "devices.csv", "rank,domain,", "run") || any;
  return is_earlier_result(folder / "links.csv", links_opening, "run") || any;
}

bool add_run_folder(OutputFiles& files, const fs::path& folder, const Scenario& scenario,
                    const Prediction& prediction, const Record& more) {
  const bool replaces = has_earlier_run(folder);
  Settings settings = scenario.settings;
  if (scenario.job.layout.plan) {
    add_plan_file(files, folder / plan_name, scenario);
    settings.set("parallel.plan", plan_name);
  }
  Record record = run_record(scenario, prediction);
  append(record, more);
  std::string list;
  const auto add = [&](const char* name, const FileWriter& write) {
    add_listed(files, folder / name, write, list);
  };
  add("devices.csv", [&](std::ostream& out) { write_devices_csv(out, scenario, prediction); });
  add("links.csv", [&](std::ostream& out) { write_links_csv(out, scenario, prediction); });
  add("results.csv", [&](std::ostream& out) { write_csv(out, record); });
  add_config(files, folder, settings, list);
  return replaces;
}

void check_plan_path(const fs::path& path) {
  is_earlier_output(path, plan_opening, "shard");
  check_sealed(path, SealedKind::json, plan_opening);
}

void add_plan_file(OutputFiles& files, const fs::path& path, const Scenario& planned) {
  const FileWriter write = [&](std::ostream& out) { write_plan_file(out, plan_file_of(planned)); };
  // A run of the plan that is there leaves it as it is, even if it was edited.
  std::error_code missing;
  if (planned.settings.has("parallel.plan")) {
    const Setting& given = planned.settings.at("parallel.plan");
    if (fs::equivalent(given.folder / given.text, path, missing)) return;
  }
  check_plan_path(path);
  add_sealed(files, path, SealedKind::json, write, plan_opening);
}

std::string replacement_warning(const fs::path& folder) {
  return fmt::format("replaced the earlier results in {}.{}", folder.string(),
                     is_there(folder / "report.html")
                         ? " Its report.html is still of those: run `stepcast report` again."
                         : "");
}

void add_timeline(OutputFiles& files, const fs::path& path, const Prediction& prediction) {
  is_earlier_output(path, timeline_opening);
  add_sealed(
      files, path, SealedKind::json, [&](std::ostream& out) { write_timeline(out, prediction); },
      timeline_opening);
}

}  // namespace stepcast
