#pragma once

// What NCCL 2.30.7 may choose for a call (src/graph/tuning.cc and src/enqueue.cc).

#include "collectives/algorithms.h"

namespace stepcast {

std::vector<Algorithm> nccl_algorithms(CollectiveKind kind, const GroupShape& group,
                                       const Fabric& fabric, bool switch_reduces);

/// An algorithm that NCCL lacks, which the user may name, gets the ring's protocols.
std::vector<Protocol> nccl_protocols(Algorithm algorithm, CollectiveKind kind,
                                     const GroupShape& group, const Fabric& fabric,
                                     bool switch_reduces);

/// Where a domain's NICs together outrun a rank's NVLink, as in an NVL72 rack, NCCL's tuner rates
/// NVLS above any ring or bulk tree.
bool prefers_nvls(CollectiveKind kind, const GroupShape& group, const Fabric& fabric,
                  bool switch_reduces);

/// Gives such an all-reduce the chunks and the NICs that NCCL runs it with.
void add_nvls_pipeline(PlanPhase& phase, const GroupShape& group, const Fabric& fabric,
                       double tree_speed);

}  // namespace stepcast
