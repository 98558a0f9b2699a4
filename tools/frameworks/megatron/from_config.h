#pragma once

#include <map>
#include <string>
#include <vector>

#include "workload/job.h"

namespace stepcast::megatron {

/// A checked config, with its defaults filled in. Counts are plain digits, switches are `true` or
/// `false`, and choices are spelt as the docs spell them. A layer's keys are among the model's.
using Config = std::map<std::string, std::string>;

/// A torchrun command, a flag to a line, that launches the job with these layers in its chunks.
/// The job must keep Megatron's launch rules.
std::string launch_command(const Config& config, const Job& job,
                           const std::vector<int>& chunk_layers);

}  // namespace stepcast::megatron
