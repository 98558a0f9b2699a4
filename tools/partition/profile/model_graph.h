#pragma once

#include "tools/partition/profile/operator_graph.h"
#include "workload/program/training_step.h"

namespace stepcast {

/// The graph of a job on one device, for one micro-batch. An operator is one launch of the forward
/// pass, such as `layer3.attention`, with the backward launches that belong to it.
OperatorGraph profile_model(Job job, const TaskCost& cost, bool split_backward);

}  // namespace stepcast
