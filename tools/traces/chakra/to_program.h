#pragma once

#include <filesystem>

#include "tools/traces/chakra/graph_blocks.h"

namespace stepcast::chakra {

struct TraceProgram {
  Program program;
  /// For each stage, Stepcast's attributes in its traces' metadata.
  std::vector<StepcastAttributes> metadata;
  std::vector<std::string> warnings;
};

/// Reads a file for each of the world's ranks; one file may serve several. Throws an InputError
/// that names the file and the node, also for calls that don't pair up.
TraceProgram read_program(const std::vector<std::filesystem::path>& files, World world,
                          const ReplayRules& rules);

}  // namespace stepcast::chakra
