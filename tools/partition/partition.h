#pragma once

// From a graph and a cluster to stages, replicas and a device for each. Every number of stages and
// replicas that could win gets a quick trial, and the best few a thorough one.

#include "tools/partition/trial.h"

namespace stepcast::partition {

struct PartitionOptions {
  Method method = Method::ensemble;
  /// 0 selects the default.
  int clusters = 0;
  MappingKind mapping = MappingKind::search;
  /// For all the searches for mappings together.
  Clock::duration time_limit = default_time_limit;
  int jobs = 0;
  bool timeline = false;
};

struct Partition {
  Trial best;
  /// Which of the mappings the engine found fastest.
  MappingKind mapping = MappingKind::search;
  /// The user chose the mapping, so the plan is the best only under that one.
  bool is_mapping_fixed = false;
  /// The plan, simulated operator by operator.
  Prediction prediction;
  /// The same cut under the two baselines.
  Duration consecutive_time;
  Duration p2p_time;
  /// The sizes that were tried, the best first.
  std::vector<std::pair<PipelineSize, Evaluation>> sizes;
  std::vector<std::string> warnings;
};

/// Throws an InputError if an operator is too big for any device, or no size is legal.
Partition partition_graph(const PartitionProblem& problem, const PartitionOptions& options);

}  // namespace stepcast::partition
