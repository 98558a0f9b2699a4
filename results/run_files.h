#pragma once

// The files of `stepcast run`. They replace those of an earlier run. A file in their way that no
// run wrote, such as the user's own config, is an InputError.

#include "core/files.h"
#include "results/record.h"
#include "scenario/simulate.h"

namespace stepcast {

/// Whether the file is there. Throws if it is, and doesn't start as `command` starts it. Leave the
/// command out for a file that several write.
bool is_earlier_output(const std::filesystem::path& path, std::string_view opening,
                       std::string_view command = "");
/// The same for the folder's config.yaml, which must not have been edited.
bool has_earlier_config(const std::filesystem::path& folder);
bool has_unedited_config(const std::filesystem::path& folder);
/// The same for a file whose checksum that config lists.
bool is_earlier_result(const std::filesystem::path& path, std::string_view opening,
                       std::string_view command);
/// The same for a CSV that nothing vouches for. It must have no column beyond those of `header`,
/// and the line ends and whole rows that it was written with.
bool is_earlier_table(const std::filesystem::path& path, std::string_view opening,
                      std::string_view command, const std::string& header);
/// The same for all files of `add_run_folder`.
bool has_earlier_run(const std::filesystem::path& folder);

/// `list` is from `add_listed`. Throws an InputError rather than change the job's own input.
void add_config(OutputFiles& files, const std::filesystem::path& folder, const Settings& settings,
                const std::string& list = "");

/// Adds results.csv, devices.csv, links.csv and the resolved config.yaml in `folder`. Returns
/// whether they replace earlier ones. `more` follows the run's own fields.
bool add_run_folder(OutputFiles& files, const std::filesystem::path& folder,
                    const Scenario& scenario, const Prediction& prediction,
                    const Record& more = {});

/// In the folder of a run that has a sharding plan.
inline constexpr const char* plan_name = "plan.json";
/// Throws an InputError if a file is in the way that is no plan, or an edited one.
void check_plan_path(const std::filesystem::path& path);
void add_plan_file(OutputFiles& files, const std::filesystem::path& path, const Scenario& planned);

void add_timeline(OutputFiles& files, const std::filesystem::path& path,
                  const Prediction& prediction);

std::string replacement_warning(const std::filesystem::path& folder);

}  // namespace stepcast
