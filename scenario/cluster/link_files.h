#pragma once

// A user's own fabric and placement, from CSV files. docs/guides/fabrics.md gives the formats.

#include <filesystem>
#include <optional>

#include "topology/switch_graph.h"

namespace stepcast {

/// Reads a list of links, a matrix, or a topology of ASTRA-sim's ns-3 backend. The rates are in
/// bytes a second, and its first nodes are the devices.
SwitchGraph read_links(const std::filesystem::path& path, int devices);

/// One more than the highest device number in such a file.
int devices_in_links(const std::filesystem::path& path);

/// Each rank's device.
std::vector<int> read_placement(const std::filesystem::path& path, int ranks);

/// Reads a placement that lists the devices in the order of the ranks, as in "2 0 1 3". Absent if
/// the text is anything else, such as a file's name.
std::optional<std::vector<int>> listed_placement(const std::string& text, int ranks);

}  // namespace stepcast
