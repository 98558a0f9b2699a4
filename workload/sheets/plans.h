#pragma once

// How STG joins its sheets into the embedding, a layer and the head.

#include "workload/job.h"
#include "workload/sheets/linking.h"

namespace stepcast {

/// The model's sizes, one micro-batch of all dp ranks, and the axes.
Symbols symbols_of(const Job& job);

ModulePlan embedding_plan(const Job& job);
ModulePlan layer_plan(const Job& job);
ModulePlan head_plan(const Job& job);

}  // namespace stepcast
