#pragma once

#include <functional>

#include "workload/models/transformer.h"
#include "workload/program/program.h"

namespace stepcast {

/// A job, lowered. The program's tasks point into the modules' graphs.
struct TrainingStep {
  Modules modules;
  std::vector<int> stage_layers;
  Program program;
  /// The step opens by gathering the weights that the step before updated, under its first forward
  /// pass, instead of closing with that.
  bool publishes_first = false;
};

/// How long a task takes by itself, given the axes that its collective spans on the first stage.
using TaskCost = std::function<Duration(const Task& task, const AxisList& span)>;

/// Each rank's graphs, with gradients, recomputation, collectives and the optimizer.
Modules build_sharded_modules(const Job& job);

/// `cost` is called only to balance stages.
TrainingStep build_training_step(const Job& job, const TaskCost& cost);

}  // namespace stepcast
