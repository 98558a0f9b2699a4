#pragma once

// How STG joins its sheets into the embedding, a layer and the head.

#include "workload/job.h"
#include "workload/sheets/linking.h"

namespace stepcast {

/// The model's sizes, one micro-batch of all dp ranks, and the axes.
Symbols symbols_of(const Job& job);

LinkSpec embedding_links(const Job& job);
LinkSpec layer_links(const Job& job);
LinkSpec head_links(const Job& job);

}  // namespace stepcast
