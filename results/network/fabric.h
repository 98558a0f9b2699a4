#pragma once

// How a cluster is wired: what `topology` prints and writes.

#include "results/record.h"
#include "topology/fabric.h"

namespace stepcast {

/// `devices`, `domains`, and where there are such to count, `switches` and `cables`.
Record fabric_record(const Fabric& fabric, int devices);
void write_fabric_summary(std::ostream& out, const Fabric& fabric, int devices);
void write_fabric_dot(std::ostream& out, const Fabric& fabric, int devices);

}  // namespace stepcast
