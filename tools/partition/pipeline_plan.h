#pragma once

#include "scenario/simulate.h"
#include "tools/partition/problem.h"
#include "tools/partition/profile/staged_program.h"

namespace stepcast {

struct PipelineSize {
  int stages = 1;
  int replicas = 1;
  /// On each of the replicas.
  int micro_batches = 1;

  [[nodiscard]] int ranks() const { return stages * replicas; }
  /// A micro-batch, as a share of the profiled batch.
  [[nodiscard]] double share(const PartitionProblem& problem) const {
    return problem.batches / replicas / micro_batches;
  }
};

/// Throws an InputError if the devices, the batch or the schedule rule these degrees out.
PipelineSize pipeline_size(const PartitionProblem& problem, int stages, int replicas);

/// By chunk: the most micro-batches whose activations it holds at once.
std::vector<int> micro_batches_held(const PartitionProblem& problem, const PipelineSize& size);

struct PipelinePlan {
  PipelineSize size;
  /// By operator.
  std::vector<int> chunk_of;
  /// By rank, which is stage x replicas + replica.
  std::vector<int> devices;
};

/// Its schedule and its program.
TrainingStep lower_plan(const PartitionProblem& problem, const PipelinePlan& plan,
                        bool by_operator);

/// Fills in the prediction's times, memory and `fits`.
Prediction simulate_plan(const PartitionProblem& problem, const PipelinePlan& plan,
                         bool by_operator, const EngineOptions& options = {});

}  // namespace stepcast
