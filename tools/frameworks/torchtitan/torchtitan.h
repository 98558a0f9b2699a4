#pragma once

// torchtitan has two dialects: TOML files with flags over them, up to v0.2.2, and since then config
// functions in Python with flags over them, as of b5bcd76.

#include "tools/frameworks/common/commands.h"
#include "tools/frameworks/common/emitted.h"
#include "tools/frameworks/common/log_reading.h"

namespace stepcast::torchtitan {

bool is_toml(std::string_view text);
Imported import_toml(const ImportSource& source);

bool is_call(const ProgramCall& call);
Imported import_calls(const ImportSource& source, const std::vector<ProgramCall>& calls);

bool is_log(std::string_view text);
Imported import_log(const ImportSource& log);
LogFigures log_figures(const ImportSource& log, const Settings& job);

/// The job must keep torchtitan's launch rules.
Emitted emit(const Scenario& scenario, const std::vector<int>& chunk_layers);

}  // namespace stepcast::torchtitan
