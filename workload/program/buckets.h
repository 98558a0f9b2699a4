#pragma once

// Buckets: several modules whose gradients are reduced, or whose weights are gathered, at once.

#include <optional>

#include "workload/program/training_step.h"

namespace stepcast {

/// Consecutive positions in the model.
struct Bucket {
  int first = 0;
  int last = 0;
};

/// Cuts `all` into ascending buckets. As in Megatron, they are filled from the model's end, and
/// each closes with the module that brings it to `size` parameters.
std::vector<Bucket> fill_buckets(const TrainingStep& step, Bucket all, std::int64_t size);

/// One block for the `members` of `blocks`, which belong to consecutive modules. Their collectives
/// of one kind and group become one, and each member's tasks keep their order. `what` they move.
Block merge_into_bucket(const std::vector<Block>& blocks,
                        const std::vector<std::optional<int>>& members, const std::string& what);

}  // namespace stepcast
