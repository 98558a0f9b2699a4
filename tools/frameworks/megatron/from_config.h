#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/frameworks/common/plain_config.h"
#include "workload/job.h"

namespace stepcast::megatron {

/// A layer's keys are among the model's.
using Config = PlainConfig;

/// A torchrun command, a flag to a line, that launches the job with these layers in its chunks.
/// The job must keep Megatron's launch rules.
std::string launch_command(const Config& config, const Job& job,
                           const std::vector<int>& chunk_layers);

}  // namespace stepcast::megatron
