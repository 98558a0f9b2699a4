#include "results/run_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <fstream>

#include "core/plain_text.h"
#include "results/fields.h"
#include "results/network/links.h"
#include "results/timeline.h"
#include "scenario/config/read_plan.h"

namespace stepcast {
namespace fs = std::filesystem;
namespace {

std::string config_opening(std::string_view body) {
  boost::crc_32_type checksum;
  checksum.process_bytes(body.data(), body.size());
  return fmt::format("# Resolved by Stepcast, to reproduce the run. Checksum {:08x}.",
                     checksum.checksum());
}

/// Whatever lies in a folder for results may be of any size.
std::string first_bytes(const fs::path& path, std::uintmax_t most) {
  std::error_code unreadable;
  const std::uintmax_t size = fs::file_size(path, unreadable);
  std::string bytes(unreadable ? 0 : std::min(size, most), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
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
  // The resolved config is the one that people edit, so its first line vouches for the rest.
  constexpr std::size_t largest = 16 << 20;
  const std::string text = first_bytes(folder / "config.yaml", largest);
  std::string_view body = text;
  take_line(body);
  return is_earlier_output(folder / "config.yaml", config_opening(body));
}

void add_config(OutputFiles& files, const fs::path& folder, const Settings& settings) {
  files.add(folder / "config.yaml", [&](std::ostream& out) {
    const std::string yaml = settings.to_yaml();
    out << config_opening(yaml) << '\n' << yaml;
  });
}

bool add_run_folder(OutputFiles& files, const fs::path& folder, const Scenario& scenario,
                    const Prediction& prediction, const Record& more) {
  bool replaces = has_earlier_config(folder);
  replaces = is_earlier_output(folder / "results.csv", "name,status,", "run") || replaces;
  replaces = is_earlier_output(folder / "devices.csv", "rank,domain,", "run") || replaces;
  replaces = is_earlier_output(folder / "links.csv", links_opening, "run") || replaces;

  Settings settings = scenario.settings;
  if (scenario.job.layout.plan) {
    add_plan_file(files, folder / plan_name, scenario);
    settings.set("parallel.plan", plan_name);
  }
  add_config(files, folder, settings);
  files.add(folder / "devices.csv",
            [&](std::ostream& out) { write_devices_csv(out, scenario, prediction); });
  files.add(folder / "links.csv",
            [&](std::ostream& out) { write_links_csv(out, scenario, prediction); });
  Record record = run_record(scenario, prediction);
  append(record, more);
  files.add(folder / "results.csv", [&](std::ostream& out) { write_csv(out, record); });
  return replaces;
}

void check_plan_path(const fs::path& path) {
  std::error_code unreadable;
  if (!is_regular_file(path, unreadable) || is_empty(path, unreadable)) return;
  try {
    read_plan_file(path);
  } catch (const InputError&) {
    throw InputError(path.string() + " is not a plan, and would be lost. Choose another path.");
  }
}

void add_plan_file(OutputFiles& files, const fs::path& path, const Scenario& planned) {
  check_plan_path(path);
  files.add(path, [&](std::ostream& out) { write_plan_file(out, plan_file_of(planned)); });
}

std::string replacement_warning(const fs::path& folder) {
  return fmt::format("replaced the earlier results in {}.{}", folder.string(),
                     is_there(folder / "report.html")
                         ? " Its report.html is still of those: run `stepcast report` again."
                         : "");
}

void add_timeline(OutputFiles& files, const fs::path& path, const Prediction& prediction) {
  is_earlier_output(path, timeline_opening);
  files.add(path, [&](std::ostream& out) { write_timeline(out, prediction); });
}

}  // namespace stepcast
