#include "results/checks/accuracy_files.h"

#include <ostream>

#include "planner/calibration/site_presets.h"
#include "results/run_files.h"

namespace stepcast {
namespace {

std::string replaced_file(const std::filesystem::path& path) {
  return "replaced the earlier " + path.string() + ".";
}

bool is_earlier_site_file(const std::filesystem::path& path) {
  return is_earlier_output(path, SitePresets::opening, "calibrate");
}

}  // namespace

std::vector<std::string> write_validation_folder(const std::filesystem::path& folder,
                                                 const Validation& runs,
                                                 const TimingValidation& timings) {
  OutputFiles files;
  std::vector<std::string> warnings;
  const auto add = [&](const char* name, const char* opening, const auto& write) {
    if (is_earlier_output(folder / name, opening, "validate"))
      warnings.push_back(replaced_file(folder / name));
    files.add(folder / name, write);
  };
  if (!runs.comparisons.empty())
    add("validation.csv", "id,suite,name,measured_",
        [&](std::ostream& out) { write_comparisons_csv(out, runs); });
  if (!timings.comparisons.empty())
    add("timing_validation.csv", "id,kind,measured_",
        [&](std::ostream& out) { write_timings_csv(out, timings); });
  files.commit();
  return warnings;
}

void check_site_folder(const std::filesystem::path& folder) {
  for (const std::string section : SitePresets::sections)
    is_earlier_site_file(folder / (section + ".yaml"));
}

std::vector<std::string> write_calibration_folder(const std::filesystem::path& folder,
                                                  const Calibration& calibration) {
  OutputFiles files;
  std::vector<std::string> warnings;
  for (const auto& file : calibration.files) {
    const std::filesystem::path path = folder / file.first;
    if (file.second.starts_with(SitePresets::opening) && is_earlier_site_file(path))
      warnings.push_back(replaced_file(path));
    files.add(path, [&](std::ostream& out) { out << file.second; });
  }
  files.commit();
  return warnings;
}

}  // namespace stepcast
