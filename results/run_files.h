#pragma once

// The files that `run` and similar commands write. They replace those of an earlier run. Any other
// file in their way, such as the user's own config or an edited result, is an InputError. Each
// function that returns a bool tells whether an earlier file is there.

#include "core/seal.h"
#include "results/record.h"
#include "scenario/simulate.h"

namespace stepcast {

/// Checks that the folder's config.yaml may be replaced.
bool check_resolved_config(const std::filesystem::path& folder);
bool has_unedited_config(const std::filesystem::path& folder);
/// Checks a CSV whose checksum that config lists, and which `command` starts with `prefix`.
bool check_listed_csv(const std::filesystem::path& path, std::string_view prefix,
                      std::string_view command);
/// `checksums` is from `add_listed`. Throws an InputError rather than change the job's own input.
void add_resolved_config(OutputFiles& files, const std::filesystem::path& folder,
                         const Settings& settings, const std::string& checksums);

bool check_run_folder(const std::filesystem::path& folder);
/// Adds results.csv, devices.csv, links.csv and config.yaml. `more` follows the run's own fields.
bool add_run_folder(OutputFiles& files, const std::filesystem::path& folder,
                    const Scenario& scenario, const Prediction& prediction,
                    const Record& more = {});

/// The name under which a run's folder holds its sharding plan, if it has one.
inline constexpr const char* plan_name = "plan.json";
void check_plan_path(const std::filesystem::path& path);
void add_plan_file(OutputFiles& files, const std::filesystem::path& path, const Scenario& planned);

/// The Trace Event JSON that Perfetto opens: a process for each class of ranks, with a track of
/// passes, a track for each stream, and memory counters. The prediction must have timelines.
void write_timeline(std::ostream& out, const Prediction& prediction);
void add_timeline(OutputFiles& files, const std::filesystem::path& path,
                  const Prediction& prediction);

std::string replacement_warning(const std::filesystem::path& folder);

}  // namespace stepcast
