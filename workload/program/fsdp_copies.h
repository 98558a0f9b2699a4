#pragma once

#include <map>

#include "workload/graph/op.h"
#include "workload/program/program.h"

namespace stepcast {

/// FSDP2's collectives work on flat buffers of their own. Adds the kernels that copy a module's
/// gathered weights out of those, and its gradients into them.
void add_fsdp2_copies(std::map<Phase, Block>& blocks);

}  // namespace stepcast
