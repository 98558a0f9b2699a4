#pragma once

// Simulates one cut of the graph under one mapping, with the assembler and the engine of `run`.

#include "scenario/simulate.h"
#include "tools/partition/mapping/traffic.h"
#include "tools/partition/problem.h"

namespace stepcast {

struct PipelineSize {
  int stages = 1;
  int replicas = 1;
  /// On each of the replicas.
  int micro_batches = 1;

  [[nodiscard]] int ranks() const { return stages * replicas; }
  /// A micro-batch, as a fraction of the profiled batch.
  [[nodiscard]] double share(const PartitionProblem& problem) const {
    return problem.batches / replicas / micro_batches;
  }
};

/// Throws an InputError if the devices, the batch, ZeRO or the schedule rule these degrees out.
PipelineSize pipeline_size(const PartitionProblem& problem, int stages, int replicas);

/// The problem's graph, with the resident memory that ZeRO leaves on each of so many replicas.
const OperatorGraph& graph_for(const PartitionProblem& problem, const PipelineSize& size);

/// By chunk: the most micro-batches whose activations it holds at once.
std::vector<int> micro_batches_held(const PartitionProblem& problem, const PipelineSize& size);

struct PipelinePlan {
  PipelineSize size;
  /// By operator.
  std::vector<int> chunk_of;
  /// By rank, which is stage x replicas + replica.
  std::vector<int> devices;
};

/// On a mesh of the two axes dp and pp.
partition::Traffic plan_traffic(const PartitionProblem& problem, const PipelinePlan& plan);

/// Fills in the prediction's times, memory and `fits`. Unless `by_operator`, consecutive kernels
/// are merged, which is quick enough to compare many plans.
Prediction simulate_plan(const PartitionProblem& problem, const PipelinePlan& plan,
                         bool by_operator, const EngineOptions& options = {});

}  // namespace stepcast
