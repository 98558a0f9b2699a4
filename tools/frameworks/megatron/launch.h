#pragma once

#include "tools/frameworks/megatron/flags.h"
#include "tools/frameworks/shell/invocation.h"

namespace stepcast::megatron {

/// Reads a launch script or a bare list of flags. Throws an InputError if it starts no job.
Launch read_launch(const std::string& text, const std::string& path,
                   const shell::Invocation& invocation = {});

/// The number of ranks that the launcher starts. Throws Undetermined if it doesn't say.
std::int64_t world_size(Flags& launcher);

}  // namespace stepcast::megatron
