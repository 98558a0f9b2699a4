#include "results/run_files.h"

#include <fmt/format.h>

#include <boost/crc.hpp>
#include <fstream>

#include "results/fields.h"
#include "results/timeline.h"

namespace stepcast {
namespace fs = std::filesystem;
namespace {

/// Whether the file is there. Throws if it is, and doesn't start as ours do.
bool is_earlier_output(const fs::path& path, std::string_view opening) {
  std::error_code unreadable;
  if (!fs::is_regular_file(path, unreadable) || fs::is_empty(path, unreadable)) return false;
  std::string first_line;
  std::ifstream file(path);
  std::getline(file, first_line);
  if (first_line.starts_with(opening)) return true;
  throw InputError(
      fmt::format("{} is not as `stepcast run` writes it, and would be lost. Choose another path.",
                  path.string()));
}

std::string config_opening(const std::string& body) {
  boost::crc_32_type checksum;
  checksum.process_bytes(body.data(), body.size());
  return fmt::format("# Resolved by Stepcast, to reproduce the run. Checksum {:08x}.",
                     checksum.checksum());
}

}  // namespace

bool add_run_folder(OutputFiles& files, const fs::path& folder, const Scenario& scenario,
                    const Prediction& prediction) {
  // The resolved config is the one that people edit, so its first line vouches for the rest.
  std::ifstream earlier(folder / "config.yaml", std::ios::binary);
  std::string body;
  std::getline(earlier, body);
  std::getline(earlier, body, '\0');
  bool replaces = is_earlier_output(folder / "config.yaml", config_opening(body));
  replaces = is_earlier_output(folder / "results.csv", "name,status,") || replaces;
  replaces = is_earlier_output(folder / "devices.csv", "rank,domain,") || replaces;

  files.add(folder / "config.yaml", [&](std::ostream& out) {
    const std::string yaml = scenario.settings.to_yaml();
    out << config_opening(yaml) << '\n' << yaml;
  });
  files.add(folder / "devices.csv",
            [&](std::ostream& out) { write_devices_csv(out, scenario, prediction); });
  files.add(folder / "results.csv",
            [&](std::ostream& out) { write_csv(out, run_record(scenario, prediction)); });
  return replaces;
}

void add_timeline(OutputFiles& files, const fs::path& path, const Prediction& prediction) {
  is_earlier_output(path, timeline_opening);
  files.add(path, [&](std::ostream& out) { write_timeline(out, prediction); });
}

}  // namespace stepcast
