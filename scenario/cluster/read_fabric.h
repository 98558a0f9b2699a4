#pragma once

#include "core/mesh.h"
#include "scenario/cluster/faults.h"

namespace stepcast {

/// Without a switch or a lattice, the links to plan grow with the square of a domain's size.
inline constexpr int max_wired_domain = 256;

/// The most devices in one scale-up domain, by its shape or else its size.
int devices_in_domain(const Settings& settings);

/// Schedulers leave a few of a rack's devices idle rather than split a group unevenly. Returns the
/// largest domain that splits no group so, or `size` if that would idle more than a quarter.
int aligned_domain(int size, const Mesh& mesh);
bool aligns_domains(const Settings& settings);

/// Reads the fabric that joins the mesh's ranks, at the rates that collectives reach, and fills in
/// the defaults that it uses. With `each_cable`, a switch's uplinks are never pooled into one link.
Fabric read_fabric(Settings& settings, const Mesh& mesh, std::vector<Fault>& faults,
                   std::vector<std::string>& warnings, bool each_cable = false);

}  // namespace stepcast
