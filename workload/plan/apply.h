#pragma once

// From a plan's text to the strategies that `shard` takes. A plan that doesn't suit the graphs is
// an InputError without a place.

#include "workload/plan/plan.h"
#include "workload/sheets/stack.h"

namespace stepcast {

/// The modules that a plan has strategies for. Layers that aren't recomputed use the others'.
inline constexpr std::array planned_modules{embedding_module, layer_module, expert_layer_module,
                                            head_module};
ModuleKind planned_module(ModuleKind module);
/// "embedding", "layer", "expert-layer" or "head".
std::string block_name(ModuleKind module);

/// The modules are those of `build_whole_modules`.
Strategies planned_strategies(const Modules& whole, const ShardingPlan& plan);

/// The reverse, for a built-in model's hand-written layout on the same mesh. It has no routes.
ShardingPlan plan_of_layout(const Modules& whole, const Layout& layout);

/// That it names no block and no tensor that the modules lack, and no route twice.
void check_plan_names(const Modules& whole, const ShardingPlan& plan);

/// Both sharded modules must hold the weight that they share, and its gradient, alike.
void check_tied_weight(const Graph& embedding, const Graph& head);

/// Of the forward operators, their tensors' sizes and types, and the order of the blocks.
std::string graph_hash(const Modules& whole, const Model& model);

}  // namespace stepcast
