#pragma once

// Infers the dependencies and groups that a PyTorch recording omits.

#include "tools/traces/chakra/rank_graph.h"

namespace stepcast::chakra {

/// The storage ids of the tensors in a node's inputs or outputs, which are Python literals.
void add_storages(std::string_view values, std::vector<std::int64_t>& storages);

/// The converter ties a GPU's nodes only to the CPU operators that launch them. This adds the order
/// of the GPU's streams, and their waits for each other. `launches` has every node's place, each
/// after those of its parents.
void add_device_order(RankGraph& graph, const std::vector<int>& launches);

/// What one rank's recording says of its job.
struct RecordedJob {
  /// 0 if no group tells.
  int ranks = 0;
  /// A group of all ranks is an empty list, which fits a job of any size.
  Groups groups;
  /// The first node that involves only some ranks, which no data-parallel job has. Or empty.
  std::string partial_call;
};

/// `groups` are those of the group file.
RecordedJob recorded_job(const Trace& trace, Groups groups);

}  // namespace stepcast::chakra
