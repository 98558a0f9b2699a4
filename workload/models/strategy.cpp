#include "workload/models/strategy.h"

#include <algorithm>
#include <map>

namespace stepcast {
namespace {

class Placer {
 public:
  using AxesByDim = std::map<std::string, std::vector<std::string>>;

  Placer(const Graph& graph, const Layout& layout) : graph_(graph), mesh_(layout.mesh()) {}

  [[nodiscard]] const std::string& name(Tensor tensor, int place) const {
    return graph_.dims[graph_[tensor].dims[place]].name;
  }

  /// A dimension that its axes don't divide stays whole.
  [[nodiscard]] Placement by_name(Tensor tensor, const AxesByDim& rules) const {
    Placement placement;
    for (const Dim dim : graph_[tensor].dims) {
      const auto rule = rules.find(graph_.dims[dim].name);
      AxisList& axes = placement.split.emplace_back();
      if (rule != rules.end()) axes = mesh_.real_axes(rule->second);
      if (graph_.dims[dim].size % mesh_.size(axes) != 0) axes.clear();
    }
    return placement;
  }

  [[nodiscard]] Placement weight(Tensor tensor) const {
    AxesByDim rules{{"heads", {"tp"}},  {"mixed_heads", {"tp"}},      {"kv_heads", {"tp"}},
                    {"ffn", {"tp"}},    {"shared_ffn", {"tp"}},       {"vocab", {"tp"}},
                    {"expert", {"ep"}}, {"expert_ffn", {"expert_tp"}}};
    // With fewer key heads than tp, the weight is still cut evenly, within each head.
    for (const Dim dim : graph_[tensor].dims) {
      const Dimension& dimension = graph_.dims[dim];
      if (dimension.name == "kv_heads" && dimension.size % mesh_.size(mesh_.axis("tp")) != 0)
        rules["head_dim"] = {"tp"};
    }
    return by_name(tensor, rules);
  }

  /// A tensor [batch, tokens, heads, head_dim].
  [[nodiscard]] Placement by_heads(Tensor tensor, bool whole_sequence) const {
    if (whole_sequence)
      return by_name(tensor, {{"batch", {"dp"}}, {name(tensor, 2), {"tp", "sp"}}});
    return by_name(tensor,
                   {{"batch", {"dp"}}, {name(tensor, 1), {"sp"}}, {name(tensor, 2), {"tp"}}});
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
      if (op.has_tag("core_attn") != from_core[input.id] || op.kind == OpKind::repeat) {
        strategy.homes[input.id] = placer.by_heads(input, ulysses && op.has_tag("core_attn"));
      }
    }
    for (const Tensor output : op.outputs) {
      from_core[output.id] = op.has_tag("core_attn");
      if (op.kind == OpKind::repeat) strategy.homes[output.id] = placer.by_heads(output, false);
    }
  }
}

/// Every rank routes tokens of its own, and slots live where their experts do.
void place_experts(const Graph& graph, const Placer& placer, Strategy& strategy) {
  strategy.token_groups = strategy.mesh.real_axes({"expert_dp", "expert_tp", "ep"});
  const Placer::AxesByDim at_experts{{"group", {"expert_dp", "expert_tp"}}, {"expert", {"ep"}}};
  // Megatron's dispatcher gathers over expert_tp itself, so the experts save and cast the whole.
  const Placer::AxesByDim gathered{{"group", {"expert_dp"}}, {"expert", {"ep"}}};
  for (const Op& op : graph.ops) {
    if (op.phase != Phase::forward || op.outputs.empty()) continue;
    const Tensor result = op.outputs[0];
    if (op.kind == OpKind::dispatch_gates)
      strategy.homes[result.id] = placer.by_name(result, gathered);
    if (graph[result].dims.size() != 4) continue;
    if (placer.name(result, 0) == "group" && placer.name(result, 3) == "hidden") {
      const bool is_input = op.kind == OpKind::dispatch || op.kind == OpKind::cast;
      strategy.homes[result.id] = placer.by_name(result, is_input ? gathered : at_experts);
    }
    if (op.kind != OpKind::dispatch) continue;
    strategy.homes[op.inputs[0].id] =
        placer.by_name(op.inputs[0], {{"batch", {"dp"}}, {"seq", {"sp", "tp"}}});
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
  place_experts(graph, placer, strategy);
  return strategy;
}

}  // namespace stepcast
