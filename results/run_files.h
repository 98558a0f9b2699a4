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
void add_config(OutputFiles& files, const std::filesystem::path& folder, const Settings& settings);

/// Adds results.csv, devices.csv, links.csv and the resolved config.yaml in `folder`. Returns
/// whether they replace earlier ones. `more` follows the run's own fields.
bool add_run_folder(OutputFiles& files, const std::filesystem::path& folder,
                    const Scenario& scenario, const Prediction& prediction,
                    const Record& more = {});

/// In the folder of a run that has a sharding plan.
inline constexpr const char* plan_name = "plan.json";
/// Throws an InputError if a file that is no plan is in the way.
void check_plan_path(const std::filesystem::path& path);
void add_plan_file(OutputFiles& files, const std::filesystem::path& path, const Scenario& planned);

void add_timeline(OutputFiles& files, const std::filesystem::path& path,
                  const Prediction& prediction);

std::string replacement_warning(const std::filesystem::path& folder);

}  // namespace stepcast
