#pragma once

#include "tools/frameworks/common/log_reading.h"
#include "tools/frameworks/common/translation.h"

namespace stepcast {

/// Reads a Hugging Face config, or a framework's config, script or log, told apart by content.
Imported import_source(const ImportSource& source);
Imported import_file(const std::string& path, const shell::Invocation& invocation = {});

/// Whether the text is a log of Megatron, Megatron-Bridge, torchtitan, MaxText or DeepSpeed.
bool is_training_log(std::string_view text);

/// What such a log says of steady training. `job` has its batch, its sequence length and its
/// devices, because some frameworks report only a rate. Throws an InputError if it says nothing.
LogFigures read_training_figures(const ImportSource& log, const Settings& job);

struct LoggedJob {
  Settings settings;
  LogFigures figures;
};

/// The job of such a log, with overrides of the form KEY=VALUE. Throws an InputError that names the
/// keys which neither gives.
LoggedJob read_logged_job(std::string text, const std::string& path,
                          const std::vector<std::string>& overrides);

/// The keys of overrides of the form KEY=VALUE.
Settings::Map given_keys(const std::vector<std::string>& overrides);

}  // namespace stepcast
