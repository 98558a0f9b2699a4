#pragma once

#include <functional>
#include <memory>

#include "workload/models/transformer.h"
#include "workload/program/program.h"

namespace stepcast {

class Lowering;

/// A job, lowered. The program's tasks point into the modules' graphs.
struct TrainingStep {
  std::shared_ptr<const Modules> modules;
  Schedule schedule;
  std::vector<int> chunk_layers;
  /// Under `balanced`: other splits, which only a simulation can show to be slower.
  std::vector<std::vector<int>> rival_splits;
  /// By position in the model.
  std::vector<ModuleKind> module_of;
  std::vector<int> chunk_of;
  /// By stage: the positions that it holds, ascending.
  std::vector<std::vector<int>> stage_positions;
  /// The embedding and the head are on one stage, and keep their tied weight once.
  bool shares_tied_weight = false;
  /// The step opens by gathering the weights that the step before updated, beside its first forward
  /// pass, instead of closing with that.
  bool publishes_first = false;
  Program program;

  [[nodiscard]] const Graph& graph_at(int position) const {
    return (*modules)[module_of[position]];
  }
  [[nodiscard]] bool stores_tied_weight(int position) const {
    return !is_head(module_of[position]) || !shares_tied_weight;
  }
  [[nodiscard]] int layers_on(int stage) const;
  /// What one of its ranks stores, with padding.
  [[nodiscard]] std::int64_t parameters_on(int stage) const;
};

/// How long a task takes by itself, given the axes that its collective spans from rank 0.
using TaskCost = std::function<Duration(const Task& task, const AxisList& span)>;

/// Read only to balance stages and to plan zero-bubble schedules.
struct PlanningCosts {
  TaskCost task;
  /// In place of that for kernels, if the stages' devices differ.
  std::vector<TaskCost> by_stage;
  Duration launch;
};

/// `lowering` is the job's, if there already is one. Throws a SimulationError unless the stages
/// hold exactly the model.
TrainingStep build_training_step(const Job& job, const PlanningCosts& planning,
                                 std::shared_ptr<const Lowering> lowering = nullptr);

}  // namespace stepcast
