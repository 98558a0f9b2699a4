#pragma once

#include <vector>

#include "workload/job.h"

namespace stepcast {

/// Forward and backward of one micro-batch.
struct ModuleTimes {
  Duration embedding;
  Duration layer;
  Duration head;
};

/// The first chunk also holds the embedding and the last the head, so only they may have no layer.
bool can_split(SplitRule rule, int layers, int chunks);

/// Layers for each chunk. Only `balanced` looks at `times`: it makes the slowest chunk as fast as
/// it can be.
std::vector<int> split_layers(SplitRule rule, int layers, int chunks, const ModuleTimes& times);

}  // namespace stepcast
