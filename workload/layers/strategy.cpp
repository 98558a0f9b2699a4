#include "workload/layers/strategy.h"

#include "workload/layers/layer.h"
#include "workload/layers/vision.h"

namespace stepcast {
namespace {

/// Leaves a weight unplaced unless each of its dimensions has an axis that divides it.
void place_weight(const Graph& graph, Tensor weight, Strategy& strategy) {
  Placement placement;
  for (const Dim dim : graph[weight].dims) {
    const Dimension& own = graph.dims[dim];
    placement.split.push_back(strategy.mesh.nontrivial_axes({std::string(own.weight_axis)}));
    if (own.weight_axis.empty() || own.size % strategy.mesh.size(placement.split.back()) != 0)
      return;
  }
  strategy.annotations[weight.id] = std::move(placement);
}

}  // namespace

void place_tensor(const Graph& graph, Tensor tensor, const AxesByDim& axes, Strategy& strategy) {
  Placement& placement = strategy.annotations[tensor.id].emplace();
  for (const Dim dim : graph[tensor].dims) {
    const auto named = axes.find(graph.dims[dim].name);
    AxisList& split = placement.split.emplace_back();
    if (named != axes.end()) split = strategy.mesh.nontrivial_axes(named->second);
    if (graph.dims[dim].size % strategy.mesh.size(split) != 0) split.clear();
  }
}

void place_scan(const Graph& graph, const Layout& layout, Strategy& strategy) {
  std::vector<bool> from_scan(graph.tensors.size());
  for (const Op& op : graph.ops) {
    if (op.phase != Phase::forward) continue;
    const bool in_scan = op.has_tag(scan_tag);
    for (const Tensor input : op.inputs) {
      if (graph[input].role == Role::weight || in_scan == from_scan[input.id]) continue;
      const Dimension& heads = graph.dims[graph[input].dims[2]];
      AxesByDim axes{{"batch", {"dp"}}, {heads.name, {"tp"}}};
      // Groups that are fewer than the ranks are gathered instead. An all-to-all moves the last of
      // a dimension's axes, so the two parts of sp arrive in reverse.
      if (!in_scan) {
        axes["seq"] = {"sp"};
      } else if (heads.size % (layout.tp * layout.sp) == 0) {
        axes[heads.name] = layout.ulysses_degree > 1
                               ? std::vector<std::string>{"tp", "sp_heads", "sp_ring"}
                               : std::vector<std::string>{"tp", "sp"};
      }
      place_tensor(graph, input, axes, strategy);
    }
    for (const Tensor output : op.outputs) from_scan[output.id] = in_scan;
  }
}

Strategy megatron_strategy(const Graph& graph, const LayerSpec& spec, const Layout& layout) {
  Strategy strategy{.mesh = layout.mesh(),
                    .zigzag_parts = layout.sp_style == SpStyle::ulysses ? 1 : layout.sp};
  if (layout.sp_style == SpStyle::ring)
    strategy.ring = strategy.mesh.nontrivial_axes({layout.ulysses_degree > 1 ? "sp_ring" : "sp"});

  const AxesByDim tokens{{"batch", {"dp"}}, {"seq", {"sp"}}};
  AxesByDim residual = tokens;
  if (layout.sequence_parallel) residual["seq"].emplace_back("tp");
  const Dims& streams = graph[graph.input ? graph.input : graph.output].dims;
  const Dims one_stream{streams[0], streams[1], streams.back()};

  strategy.annotations.resize(graph.tensors.size());
  for (Tensor tensor{0}; tensor.id < length(graph.tensors); ++tensor.id) {
    if (graph[tensor].role == Role::weight) {
      place_weight(graph, tensor, strategy);
    } else if (graph[tensor].role == Role::data) {
      place_tensor(graph, tensor, tokens, strategy);
    } else if (graph[tensor].dims == streams || graph[tensor].dims == one_stream) {
      place_tensor(graph, tensor, residual, strategy);
    }
  }
  // Left unplaced, the partial sums of parallel branches are added first and reduced once.
  for (const Op& op : graph.ops) {
    if (op.phase != Phase::forward || !op.has_tag("sums_branches")) continue;
    for (const Tensor term : {op.inputs[0], op.inputs[1], op.outputs[0]})
      strategy.annotations[term.id].reset();
  }
  if (!graph.input) place_tower(graph, layout, strategy);
  for (const LayerKind* kind : spec.kinds()) {
    if (kind->place != nullptr) kind->place(graph, layout, strategy);
  }
  for (const Parameter& parameter : graph.parameters) {
    if (strategy.annotations[parameter.weight.id]) continue;
    throw InputError("the weight " + graph[parameter.weight].name +
                     " can't be sharded: one of its dimensions has no Split, or has one whose "
                     "degree does not divide it. Its kind of layer lacks a divisibility rule.");
  }
  return strategy;
}

}  // namespace stepcast
