#pragma once

#include <string>
#include <vector>

#include "workload/job.h"

namespace stepcast::megatron {

/// The flags for the job's recipe, its experts' dispatch and kernels, and its lists of modules,
/// each with its values and without its dashes. `cuda_graphs` is the key's value.
std::vector<std::string> stack_flags(const Job& job, const std::string& cuda_graphs);

}  // namespace stepcast::megatron
