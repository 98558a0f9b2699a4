#pragma once

#include <filesystem>

#include "tools/traces/chakra/graph_blocks.h"

namespace stepcast::chakra {

struct Replayable {
  Program program;
  /// By stage: the extras of its traces' metadata.
  std::vector<Extras> metadata;
  std::vector<std::string> remarks;
};

/// Reads a file for each of the world's ranks; one file may serve several. Throws an InputError
/// that names the file and the node, also for calls that don't pair up.
Replayable read_program(const std::vector<std::filesystem::path>& files, World world,
                        const ReplayRules& rules);

}  // namespace stepcast::chakra
