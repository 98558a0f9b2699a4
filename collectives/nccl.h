#pragma once

// What NCCL 2.30.7 may choose for a call (src/graph/tuning.cc and src/enqueue.cc).

#include "collectives/algorithms.h"

namespace stepcast {

std::vector<Algorithm> nccl_algorithms(CollectiveKind kind, const GroupShape& group,
                                       bool switch_reduces);

/// An algorithm that NCCL lacks, which the user may name, gets the ring's protocols.
std::vector<Protocol> nccl_protocols(Algorithm algorithm, CollectiveKind kind,
                                     const GroupShape& group, const Fabric& fabric);

}  // namespace stepcast
