#pragma once

#include "formats/imported.h"
#include "tools/frameworks/shell/invocation.h"

namespace stepcast {

/// Reads a Hugging Face config, or a Megatron script, flag list or log, told apart by content.
/// Only a script or a flag list takes an `invocation`.
Imported import_file(const std::string& path, const shell::Invocation& invocation = {});

}  // namespace stepcast
