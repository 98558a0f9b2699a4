#pragma once

#include "workload/pipeline/schedule.h"

namespace stepcast {

/// Each stage's order under a zero-bubble schedule (arXiv:2401.10241), with one chunk a stage.
///
/// It simulates candidates with the stages' costs: the paper's handcrafted orders, and ones
/// in which a stage runs input gradients and forwards as they arrive and fills its gaps with weight
/// gradients. A stage that has no room to keep a weight gradient's operands runs whole backward
/// passes. The shortest period wins among those that hold no more than `budget` times what the
/// fullest stage holds under 1F1B, plus 2%. 1F1B's own order is one of them.
std::vector<std::vector<Action>> zero_bubble_orders(const PipelineShape& shape, int budget);

}  // namespace stepcast
