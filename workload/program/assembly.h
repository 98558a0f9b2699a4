#pragma once

#include "workload/program/block_library.h"

namespace stepcast {

/// Puts the blocks in the order of the step's schedule, as Megatron runs them. It takes the blocks.
///
/// Between two passes, a stage posts the send of the one and the receive of the next together. It
/// waits for both, or under pp overlap for the receive alone. With dp overlap, weights are gathered
/// ahead of their use, and gradients are reduced behind each module's last backward pass.
Program assemble(const Job& job, const TrainingStep& step, BlockLibrary& blocks);

}  // namespace stepcast
