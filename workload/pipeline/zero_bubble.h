#pragma once

#include "workload/pipeline/schedule.h"

namespace stepcast {

/// Each stage's order under a zero-bubble schedule (arXiv:2401.10241), with one chunk a stage.
///
/// It plays the pipeline through with the stages' real costs. A stage runs input gradients and
/// forwards as they arrive, and fills its gaps with weight gradients. No stage holds more than
/// `budget` times what the fullest stage holds under 1F1B. A few ways of settling choices are
/// tried, and the one with the shortest period wins.
std::vector<std::vector<Action>> zero_bubble_orders(const PipelineShape& shape, int budget);

}  // namespace stepcast
