#pragma once

// MaxText takes a YAML file, then its model's YAML file, then KEY=VALUE arguments, as of e591f30.

#include "tools/frameworks/common/commands.h"
#include "tools/frameworks/common/emitted.h"
#include "tools/frameworks/common/log_reading.h"

namespace stepcast::maxtext {

bool is_yaml(std::string_view text);
Imported import_yaml(const ImportSource& source);

bool is_call(const ProgramCall& call);
Imported import_calls(const ImportSource& source, const std::vector<ProgramCall>& calls);

bool is_log(std::string_view text);
Imported import_log(const ImportSource& log);
LogFigures log_figures(const ImportSource& log, const Settings& job);

/// The job must keep MaxText's launch rules.
Emitted emit(const Scenario& scenario);

}  // namespace stepcast::maxtext
