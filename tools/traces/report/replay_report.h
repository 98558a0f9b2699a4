#pragma once

// What `replay` returns and writes. `name` is the traces' prefix.

#include "core/files.h"
#include "results/report.h"
#include "tools/traces/replay.h"

namespace stepcast {

Report replay_report(const std::string& name, const ReplayResult& replay);
/// "sys[0] finished, 12 cycles, exposed communication 3 cycles.", for each rank.
std::string astra_sim_lines(const ReplayResult& replay);
/// Adds results.csv and devices.csv. Returns whether they replace earlier ones.
bool add_replay_folder(OutputFiles& files, const std::filesystem::path& folder,
                       const std::string& name, const ReplayResult& replay);

}  // namespace stepcast
