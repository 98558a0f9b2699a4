#pragma once

// A user's own fabric and placement, from CSV files. docs/fabrics.md gives the formats.

#include <filesystem>
#include <optional>

#include "topology/switch_graph.h"

namespace stepcast {

/// From a list of links, or a matrix. Its rates are in bytes a second, and its first nodes are the
/// devices.
SwitchGraph read_links(const std::filesystem::path& path, int devices);

/// How many devices that file joins: up to the highest that it names.
int devices_in_links(const std::filesystem::path& path);

/// Each rank's device.
std::vector<int> read_placement(const std::filesystem::path& path, int ranks);

/// The same from the devices' numbers in the order of the ranks, as in "2 0 1 3". Absent if the
/// text is anything else, such as a file's name.
std::optional<std::vector<int>> listed_placement(const std::string& text, int ranks);

}  // namespace stepcast
