#pragma once

// The graphs that `stepcast graph` draws. Each is what one rank runs, with its collectives.

#include "scenario/scenario.h"
#include "workload/program/training_step.h"

namespace stepcast {

enum class ModuleName : std::uint8_t { embedding, layer, expert_layer, head };
template <>
inline constexpr auto enum_names<ModuleName> =
    std::array{"embedding", "layer", "expert-layer", "head"};

/// Where every layer has experts, `layer` is that one too.
Graph module_graph(const Scenario& scenario, ModuleName module);

/// The step that `simulate` would run.
TrainingStep lowered_step(const Scenario& scenario);

/// One sheet by itself, at the sizes of Mixtral 8x7B on dp 2 x tp 2, with `overrides` as for
/// `--set`.
Graph sheet_graph(const std::filesystem::path& path, const std::vector<std::string>& overrides,
                  std::vector<std::string>& warnings);

}  // namespace stepcast
