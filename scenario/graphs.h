#pragma once

// The graphs that `stepcast graph` draws. Each is what one rank runs, with its collectives.

#include "scenario/scenario.h"
#include "workload/program/training_step.h"

namespace stepcast {

/// By the module's name. Unless a module has the name `layer`, that stands for the first layer.
Graph module_graph(const Scenario& scenario, const std::string& name);

/// The step that `simulate` would run.
TrainingStep lowered_step(const Scenario& scenario);

/// One sheet by itself, at the sizes of Mixtral 8x7B on dp 2 x tp 2, with `overrides` as for
/// `--set`.
Graph sheet_graph(const std::filesystem::path& path, const std::vector<std::string>& overrides,
                  std::vector<std::string>& warnings);

}  // namespace stepcast
