#pragma once

// Megatron-Bridge saves its whole config with each checkpoint, as run_config.yaml. Its fields are
// Megatron Core's, so they become Megatron's flags.

#include "tools/frameworks/common/translation.h"

namespace stepcast::bridge {

/// Also true of a file that only overrides a recipe, which `import_config` refuses.
bool is_config(std::string_view text);
/// Whether the text holds such a config, and then reports of steps.
bool is_log(std::string_view text);
Imported import_config(const ImportSource& source);

}  // namespace stepcast::bridge
