#pragma once

#include "core/mesh.h"
#include "scenario/cluster/faults.h"

namespace stepcast {

/// Without a switch or a lattice, the links to plan grow with the square of a domain's size.
inline constexpr int largest_wired_domain = 256;

/// At the rates that collectives reach. Reads only what joining the mesh's ranks needs, and fills
/// in the defaults that it uses. `each_cable`: even where a pool of them does as well.
Fabric read_fabric(Settings& settings, const Mesh& mesh, std::vector<Fault>& faults,
                   std::vector<std::string>& warnings, bool each_cable = false);

}  // namespace stepcast
