#pragma once

// A user's own fabric and placement, from CSV files. docs/fabrics.md gives the formats.

#include <filesystem>

#include "topology/switch_graph.h"

namespace stepcast {

/// From a list of links, or a matrix. Its rates are in bytes a second, and its first nodes are the
/// devices.
SwitchGraph read_links(const std::filesystem::path& path, int devices);

/// Each rank's device.
std::vector<int> read_placement(const std::filesystem::path& path, int ranks);

}  // namespace stepcast
