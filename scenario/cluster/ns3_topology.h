#pragma once

// A topology file of ASTRA-sim's ns-3 backend, as its scratch/common.h reads one: the numbers of
// nodes, switches and links, the switches' ids, and for each link "0 8 400Gbps 0.0005ms 0".

#include "topology/switch_graph.h"

namespace stepcast {

/// Whether the first line is three whole numbers.
bool is_ns3_topology(const std::string& text);

/// The nodes that are no switches become the devices, in the order of their ids. The rates are in
/// bytes a second. Throws an InputError with the line.
SwitchGraph read_ns3_topology(const std::string& text, const std::string& source);

}  // namespace stepcast
