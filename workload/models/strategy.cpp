#include "workload/models/strategy.h"

#include <algorithm>
#include <map>

namespace stepcast {
namespace {

class Placer {
 public:
  Placer(const Graph& graph, const Layout& layout) : graph_(graph), mesh_(layout.mesh()) {}

  using AxesByDim = std::map<std::string, std::vector<std::string>>;

  [[nodiscard]] Placement by_name(Tensor tensor, const AxesByDim& rules) const {
    Placement placement;
    for (const Dim dim : graph_[tensor].dims) {
      const auto rule = rules.find(graph_.dims[dim].name);
      placement.split.push_back(rule == rules.end() ? AxisList{} : mesh_.real_axes(rule->second));
    }
    return placement;
  }

  /// Over tp, along the first dimension that tp divides among those inside a block. With fewer
  /// key heads than tp that is head_dim, so the weight is still cut evenly.
  [[nodiscard]] Placement weight(Tensor tensor) const {
    for (const Dim dim : graph_[tensor].dims) {
      const Dimension& dimension = graph_.dims[dim];
      const bool inside_block = dimension.name != "hidden" && dimension.name != "place";
      if (inside_block && dimension.size % mesh_.size(mesh_.axis("tp")) == 0) {
        return by_name(tensor, {{dimension.name, {"tp"}}});
      }
    }
    return by_name(tensor, {});
  }

  /// A tensor [batch, tokens, heads, head_dim].
  [[nodiscard]] Placement by_heads(Tensor tensor, bool whole_sequence) const {
    const auto name = [&](int place) { return graph_.dims[graph_[tensor].dims[place]].name; };
    if (whole_sequence) return by_name(tensor, {{"batch", {"dp"}}, {name(2), {"tp", "sp"}}});
    return by_name(tensor, {{"batch", {"dp"}}, {name(1), {"sp"}}, {name(2), {"tp"}}});
  }

 private:
  const Graph& graph_;
  Mesh mesh_;
};

/// Ulysses trades the sequence split for a split of the heads while inside attention.
void place_attention(const Graph& graph, const Placer& placer, bool ulysses, Strategy& strategy) {
  std::vector<bool> from_core(graph.tensors.size());
  for (const Op& op : graph.ops) {
    if (op.phase != Phase::forward) continue;
    for (const Tensor input : op.inputs) {
      if (op.attention_core != from_core[input.id]) {
        strategy.homes[input.id] = placer.by_heads(input, ulysses && op.attention_core);
      }
    }
    for (const Tensor output : op.outputs) {
      from_core[output.id] = op.attention_core;
      if (op.kind == OpKind::repeat) strategy.homes[output.id] = placer.by_heads(output, false);
    }
  }
}

}  // namespace

Strategy transformer_strategy(const Graph& graph, const Layout& layout) {
  const Placer placer(graph, layout);
  const bool ulysses = layout.sp_style == SpStyle::ulysses;
  Strategy strategy{.mesh = layout.mesh(), .zigzag_parts = ulysses ? 1 : layout.sp};
  if (layout.sp_style == SpStyle::ring) strategy.ring = strategy.mesh.real_axes({"sp"});

  const Placer::AxesByDim tokens{{"batch", {"dp"}}, {"seq", {"sp"}}};
  Placer::AxesByDim residual = tokens;
  if (layout.sequence_parallel) residual["seq"].emplace_back("tp");
  const Dims& residual_dims = graph[graph.input ? graph.input : graph.output].dims;

  strategy.homes.resize(graph.tensors.size());
  for (Tensor tensor{0}; tensor.id < length(graph.tensors); ++tensor.id) {
    const TensorInfo& info = graph[tensor];
    if (info.role == Role::weight) {
      strategy.homes[tensor.id] = placer.weight(tensor);
    } else if (info.role == Role::data) {
      strategy.homes[tensor.id] = placer.by_name(tensor, tokens);
    } else if (info.dims == residual_dims) {
      strategy.homes[tensor.id] = placer.by_name(tensor, residual);
    }
  }
  place_attention(graph, placer, ulysses, strategy);
  return strategy;
}

}  // namespace stepcast
