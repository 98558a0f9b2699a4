#pragma once

// DeepSpeed's JSON, as of edaa722, leaves much to the program that uses it. That is taken to be
// the Trainer of transformers 5.17, perhaps behind Accelerate.

#include "tools/frameworks/common/commands.h"
#include "tools/frameworks/common/emitted.h"
#include "tools/frameworks/common/log_reading.h"

namespace stepcast::deepspeed {

/// Whether the text is DeepSpeed's JSON or Accelerate's YAML.
bool is_config(std::string_view text);
Imported import_config(const ImportSource& source);

bool is_call(const ProgramCall& call);
Imported import_calls(const ImportSource& source, const std::vector<ProgramCall>& calls);

bool is_log(std::string_view text);
Imported import_log(const ImportSource& log);
LogFigures log_figures(const ImportSource& log, const Settings& job);

/// The job must keep the launch rules of the Trainer with DeepSpeed.
Emitted emit(const Scenario& scenario);

/// Maps the JSON's fields, and the Trainer's flags, whose names start with `--`. Without
/// `has_trainer`, a flag that is absent has no default.
Imported to_config(Translation t, bool has_trainer);

/// The field that Accelerate's sp_size goes under.
inline constexpr const char* ulysses_field = "sequence_parallel_size";

}  // namespace stepcast::deepspeed
