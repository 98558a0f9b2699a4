#pragma once

// What `generate` and `replay` print and write.

#include "results/record.h"
#include "tools/traces/generate.h"
#include "tools/traces/replay.h"

namespace stepcast {

Record generation_record(const TraceFiles& names, const Prediction& prediction, std::int64_t nodes);
void write_generation_summary(std::ostream& out, const TraceFiles& names,
                              const Prediction& prediction, std::int64_t nodes);
/// Each stage's memory at its peak, by kind.
void write_stage_memory(std::ostream& out, const Prediction& prediction);

Record replay_record(const std::string& name, const Replay& replay);
std::vector<Table> replay_tables(const Replay& replay);
void write_replay_summary(std::ostream& out, const Replay& replay);
/// "sys[0] finished, 12 cycles, exposed communication 3 cycles.", for each rank.
void write_astra_lines(std::ostream& out, const Replay& replay);
/// Adds results.csv and devices.csv. Returns whether they replace earlier ones.
bool add_replay_folder(OutputFiles& files, const std::filesystem::path& folder,
                       const std::string& name, const Replay& replay);

}  // namespace stepcast
