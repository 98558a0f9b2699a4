#pragma once

#include <map>

#include "workload/job.h"
#include "workload/passes/sharding.h"

namespace stepcast {

/// Megatron's sharding of a module whose layers have this spec. It places the weights, the residual
/// stream and whatever the layer's kinds place, and names no collective.
Strategy megatron_strategy(const Graph& graph, const LayerSpec& spec, const Layout& layout);

/// The mesh axes that split each dimension, by their names.
using AxesByDim = std::map<std::string, std::vector<std::string>>;

/// Places a tensor. A dimension that its axes don't divide stays whole.
void place_tensor(const Graph& graph, Tensor tensor, const AxesByDim& axes, Strategy& strategy);

/// Marks operators on [batch, seq, heads, ...] that need whole sequences.
inline constexpr const char* scan_tag = "scan";

/// Under context parallelism, all-to-alls trade the sequence's split for a further split of the
/// heads while inside those operators, as in Megatron.
void place_scan(const Graph& graph, const Layout& layout, Strategy& strategy);

inline const std::string& dim_name(const Graph& graph, Tensor tensor, int index) {
  return graph.dims[graph[tensor].dims[index]].name;
}

}  // namespace stepcast
