#pragma once

#include "core/files.h"
#include "scenario/simulate.h"
#include "tools/traces/chakra/trace.h"
#include "tools/traces/stg/flags.h"

namespace stepcast {

struct TraceFiles {
  std::filesystem::path folder;
  /// With %d, or %04d and the like, for the rank.
  std::string pattern;
  std::string group_file;
  chakra::Schema schema = chakra::Schema::v4;
  /// For a scenario from `read_stg_2024_scenario`.
  bool counts_elements = false;

  [[nodiscard]] std::filesystem::path trace_of(Rank rank) const;
};

/// From --output_dir, --output_name, --comm_group_file and --chakra_schema_version, as STG names
/// them, and from --compat.
TraceFiles name_trace_files(const stg::Flags& flags);

/// The config that STG's flags describe, with `overrides` as for `--set`.
Settings stg_settings(const stg::Flags& flags, const std::vector<std::string>& overrides,
                      std::vector<std::string>& warnings);

/// Throws unless the folder's disk has so much free. Earlier traces make no room, as they stay
/// until the new ones are whole.
void check_room(const std::filesystem::path& output_folder, Bytes needed);

/// Adds a trace for each rank, and the group file. Returns the number of nodes in all. Before it
/// writes any, it gives `announce` their rough size, and throws if the disk lacks that.
std::int64_t add_traces(OutputFiles& files, const TraceFiles& names, const Scenario& scenario,
                        const Prediction& prediction, std::vector<std::string>& warnings,
                        const std::function<void(Bytes)>& announce = nullptr);

}  // namespace stepcast
