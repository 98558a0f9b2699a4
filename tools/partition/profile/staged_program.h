#pragma once

#include "tools/partition/profile/operator_graph.h"
#include "workload/pipeline/schedule.h"
#include "workload/program/program.h"

namespace stepcast {

/// How a graph runs as a pipeline.
struct Staging {
  /// By operator. No tensor between forward operators leads to an earlier chunk.
  std::vector<int> chunk_of;
  int replicas = 1;
  /// A micro-batch, as a share of the profiled batch.
  double share = 1;
  /// A chunk keeps only its inputs, and repeats its forward pass before its backward.
  bool recomputes = false;
  /// Otherwise a stage waits until what it sends has arrived.
  bool overlaps = true;
  /// Otherwise a pass is one task, which takes as long and is quicker to simulate.
  bool by_operator = true;
};

/// For planning a schedule.
std::vector<ChunkCosts> chunk_costs(const OperatorGraph& graph, const Staging& staging, int chunks);

/// One step. Its mesh has the axes `dp`, which varies fastest, and `pp`. A tensor goes straight to
/// each stage that reads it, and all that a pass has for one chunk is one message. After its last
/// pass, a stage all-reduces its gradients.
Program staged_program(const OperatorGraph& graph, const Staging& staging, const Schedule& schedule,
                       int repeats);

}  // namespace stepcast
