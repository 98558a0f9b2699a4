#pragma once

#include <string>

#include "workload/job.h"

namespace stepcast::test {

/// From words such as "family=gpt layers=2", which are model keys, for sequences of 1 token.
Model model_of(const std::string& keys);

/// Inside a property: a tiny, legal job on at most `max_ranks`, with a plain transformer and
/// every option of its layout drawn at random.
Job draw_job(int max_ranks);
/// The same, often with scans, sparse attention, a vision tower, LoRA, packing, another
/// optimizer, recipe or dispatcher, or lists of tensors to recompute and offload.
Job draw_any_job(int max_ranks);

std::string describe(const Job& job);

}  // namespace stepcast::test
