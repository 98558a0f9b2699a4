#pragma once

// The ranks of each group, from a group file or from a trace's own metadata.

#include <filesystem>

#include "tools/traces/chakra/trace.h"

namespace stepcast::chakra {

/// One JSON object, from ids to lists of ranks. They come back sorted, and `warnings` is told if
/// one wasn't.
Groups read_group_file(const std::filesystem::path& path,
                       std::vector<std::string>* warnings = nullptr);
std::string group_file(const Groups& groups);

/// Adds the groups that a metadata node of PyTorch's converter defines.
void add_group_definitions(const std::string& definitions, Groups& groups);

}  // namespace stepcast::chakra
