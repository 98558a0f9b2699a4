#pragma once

#include "formats/imported.h"

namespace stepcast {

/// Reads a Hugging Face config, or a Megatron script, flag list or log, told apart by content.
Imported import_file(const std::string& path);

}  // namespace stepcast
