#include "tools/calibrate/report/accuracy_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "core/seal.h"
#include "results/run_files.h"
#include "tools/calibrate/site_presets.h"

namespace stepcast {
namespace {

std::string replaced_file(const std::filesystem::path& path) {
  return "replaced the earlier " + path.string() + ".";
}

constexpr std::string_view checksum_label = " Checksum ";

/// People edit these files, so the first line ends with a checksum of all else.
std::string with_checksum(std::string text) {
  const std::string ending = fmt::format("{}{}.", checksum_label, crc_text(text));
  return text.insert(std::min(text.find('\n'), text.size()), ending);
}

struct EarlierSiteFile {
  /// Without a checksum, an edited value doesn't show.
  bool is_vouched_for = false;
};

/// Throws an InputError if the file is not calibrate's, or has been edited.
std::optional<EarlierSiteFile> earlier_site_file(const std::filesystem::path& path) {
  if (!is_earlier_output(path, SitePresets::opening, "calibrate")) return std::nullopt;
  const std::string text = read_file(path, 16_MiB);
  const std::size_t line_end = std::min(text.find('\n'), text.size());
  const std::size_t label = text.find(checksum_label);
  const bool has_checksum = label < line_end;
  if (has_checksum ? with_checksum(text.substr(0, label) + text.substr(line_end)) == text
                   : text.find('#', line_end) == std::string::npos)
    return EarlierSiteFile{has_checksum};
  throw InputError(
      fmt::format("{} was edited after `stepcast calibrate` wrote it, and would be lost. Choose "
                  "another folder.",
                  path.string()));
}

}  // namespace

std::vector<std::string> write_validation_folder(const std::filesystem::path& folder,
                                                 const Validation& runs,
                                                 const TimingValidation& timings) {
  OutputFiles files;
  std::vector<std::string> warnings;
  const auto add = [&](const char* name, const char* opening, const auto& write) {
    std::ostringstream table;
    write(table);
    const std::string text = table.str();
    if (is_earlier_table(folder / name, opening, "validate", text.substr(0, text.find('\n'))))
      warnings.push_back(replaced_file(folder / name));
    files.add(folder / name, [&](std::ostream& out) { out << text; });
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
    earlier_site_file(folder / (section + ".yaml"));
}

std::vector<std::string> write_calibration_folder(const std::filesystem::path& folder,
                                                  const Calibration& calibration) {
  OutputFiles files;
  std::vector<std::string> warnings;
  for (const auto& file : calibration.files) {
    const std::filesystem::path path = folder / file.first;
    const bool is_of_a_site = file.second.starts_with(SitePresets::opening);
    const auto earlier = is_of_a_site ? earlier_site_file(path) : std::nullopt;
    if (earlier) warnings.push_back(replaced_file(path));
    if (earlier && !earlier->is_vouched_for) {
      const std::filesystem::path backup = add_backup(files, path);
      warnings.back() += fmt::format(
          " It has no checksum that would show an edit, so it is kept as {}.", backup.string());
    }
    files.add(path, [&](std::ostream& out) {
      out << (is_of_a_site ? with_checksum(file.second) : file.second);
    });
  }
  files.commit();
  return warnings;
}

}  // namespace stepcast
