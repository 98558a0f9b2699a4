#pragma once

#include <functional>
#include <memory>

#include "workload/job.h"
#include "workload/layers/modules.h"
#include "workload/program/program.h"

namespace stepcast {

class Lowering;

/// A job's schedule and program. The program's tasks point into the modules' graphs.
struct TrainingStep {
  std::shared_ptr<const Modules> modules;
  Schedule schedule;
  std::vector<int> chunk_layers;
  /// Under the `balanced` rule, the other splits that are worth simulating.
  std::vector<std::vector<int>> other_splits;
  /// By position in the model.
  std::vector<ModuleId> module_of;
  std::vector<int> chunk_of;
  /// By stage: the positions that it holds, ascending.
  std::vector<std::vector<int>> stage_positions;
  /// The embedding and the head are on one stage, and keep their tied weight once.
  bool shares_tied_weight = false;
  /// The step opens by gathering the weights that the step before updated, beside its first forward
  /// pass, instead of closing with that.
  bool gathers_weights_first = false;
  Program program;

  [[nodiscard]] const Graph& graph_at(int position) const {
    return (*modules)[module_of[position]];
  }
  [[nodiscard]] bool stores_tied_weight(int position) const {
    return !shares_tied_weight || position + 1 < length(module_of);
  }
  [[nodiscard]] int layers_on(int stage) const;
  /// The parameters that one rank of the stage stores, with padding.
  [[nodiscard]] std::int64_t parameters_on(int stage) const;
};

/// How long a task takes by itself, given the axes that its collective spans from rank 0.
using TaskCost = std::function<Duration(const Task& task, const AxisList& span)>;

/// Read only to balance stages and to plan zero-bubble schedules.
struct PlanningCosts {
  TaskCost task;
  /// Replaces `task` if the stages' devices differ.
  std::vector<TaskCost> by_stage;
  Overheads overheads;
};

/// Lowers the job, unless its `lowering` is given. Throws a SimulationError unless the stages
/// hold exactly the model.
TrainingStep build_training_step(const Job& job, const PlanningCosts& planning,
                                 std::shared_ptr<const Lowering> lowering = nullptr);

}  // namespace stepcast
