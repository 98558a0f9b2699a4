#include "workload/plan/op_strategy.h"

#include <algorithm>
#include <iterator>

#include "core/lists.h"

namespace stepcast {
namespace {

const Dims& dims_of(const Graph& graph, const Op& op, int operand) {
  return graph[operand_of(op, operand)].dims;
}

/// Only a sum without broadcasting may take partial sums: a bias would be added once for each rank.
bool takes_partial_sums(const Graph& graph, const Op& op) {
  return op.kind->is_sum && std::ranges::all_of(op.inputs, [&](Tensor term) {
           return graph[term].dims.size() == graph[op.outputs.front()].dims.size();
         });
}

/// One index for each factor that may be split. An expert's slots never are, since which tokens
/// fill them depends on the routing.
Dims splittable_indices(const Graph& graph, const Op& op) {
  Dims indices;
  for (int operand = 0; operand <= length(op.inputs); ++operand) {
    const Dims& own = indices_of(graph, op, operand);
    for (int i = 0; i < length(own); ++i) {
      const Dim index =
          contains(op.rule.same_factor, own[i]) ? op.rule.same_factor.front() : own[i];
      const Dimension& dimension = graph.dims[dims_of(graph, op, operand)[i]];
      if (!contains(indices, index) && !contains(op.rule.need_replication, own[i]) &&
          dimension.meaning != Dimension::Meaning::expert_slot)
        indices.push_back(index);
    }
  }
  return indices;
}

/// The strategy in which every rank routes tokens of its own.
OpStrategy routing_strategy(const Graph& graph, const Op& op) {
  OpStrategy strategy;
  const Dims& gates = graph[op.inputs.back()].dims;
  strategy.splits.set(gates[0], graph.mesh.nontrivial_axes({"dp"}));
  strategy.splits.set(gates[1], graph.mesh.nontrivial_axes({"sp", "tp"}));
  strategy.splits.set(op.rule.need_replication.front(),
                      usable_axes(graph, op.rule.need_replication));
  return strategy;
}

/// Whether every split is even. Query heads may be split further than the KV heads that they share.
bool divides(const Graph& graph, const Op& op, const OpStrategy& strategy) {
  const Dims& factor = op.rule.same_factor;
  const auto is_shared = [&](Dim dim) {
    return op.rule.shares_entries && contains(factor, dim) &&
           graph.dims[dim].size < std::max(graph.dims[factor[0]].size, graph.dims[factor[1]].size);
  };
  for (int operand = 0; operand <= length(op.inputs); ++operand) {
    const Dims& indices = indices_of(graph, op, operand);
    for (int i = 0; i < length(indices); ++i) {
      if (is_shared(indices[i])) continue;
      const std::int64_t size = graph.dims[dims_of(graph, op, operand)[i]].size;
      if (size % graph.mesh.size(strategy.splits.of(indices[i])) != 0) return false;
    }
  }
  const int parts = causal_parts(graph, op, strategy);
  return parts == 1 || graph.dims[op.rule.queries].size % (2 * parts) == 0;
}

/// Appends the strategies that are `base` with `axis` on one more index.
void add_with_axis(const Graph& graph, const Op& op, const OpStrategy& base, Axis axis,
                   const StrategyOptions& options, std::vector<OpStrategy>& all) {
  for (const Dim index : splittable_indices(graph, op)) {
    const int last = length(base.splits.of(index));
    for (int i = last; i >= (options.any_order ? 0 : last); --i) {
      AxisList axes = base.splits.of(index);
      axes.insert(axes.begin() + i, axis);
      OpStrategy split = base;
      split.splits.set_factor(op.rule, index, axes);
      if (divides(graph, op, split)) all.push_back(std::move(split));
    }
  }
  if (!options.partial_terms || !takes_partial_sums(graph, op)) return;
  AxisList& partial_inputs = all.emplace_back(base).partial_inputs;
  partial_inputs.insert(std::ranges::lower_bound(partial_inputs, axis), axis);
}

}  // namespace

Placement OpStrategy::input(const Graph& graph, const Op& op, int input) const {
  Placement placement =
      splits.operand(graph, dims_of(graph, op, input), indices_of(graph, op, input));
  if (op.kind->is_sum) placement.partial = partial_inputs;
  return placement;
}

Placement OpStrategy::result(const Graph& graph, const Op& op, Tensor output) const {
  const Dims& dims = graph[output].dims;
  AxisList work_axes = partial_inputs;
  for (int operand = 0; operand < length(op.inputs) && !op.routes_tokens(); ++operand) {
    for (const Dim index : indices_of(graph, op, operand)) {
      if (index != op.rule.self_reduced)
        std::ranges::copy(splits.of(index), std::back_inserter(work_axes));
    }
  }
  return with_partial_sums(
      splits.operand(graph, dims, op.stated.empty() ? dims : op.stated.back().indices),
      std::move(work_axes));
}

std::vector<Placement> OpStrategy::operands(const Graph& graph, const Op& op) const {
  std::vector<Placement> all;
  all.reserve(op.inputs.size() + 1);
  for (int operand = 0; operand < length(op.inputs); ++operand)
    all.push_back(input(graph, op, operand));
  all.push_back(result(graph, op, op.outputs.front()));
  return all;
}

AxisList usable_axes(const Graph& graph, const Dims& dims) {
  const bool at_experts =
      std::ranges::count(graph.dims, Dimension::Meaning::expert_slot, &Dimension::meaning) > 0 &&
      std::ranges::any_of(dims, [&](Dim dim) { return graph.dims[dim].name == "expert"; });
  return at_experts ? graph.mesh.nontrivial_axes({"expert_dp", "expert_tp", "ep"})
                    : graph.mesh.nontrivial_axes({"dp", "sp", "tp"});
}

std::vector<OpStrategy> strategies_of(const Graph& graph, const Op& op,
                                      const StrategyOptions& options) {
  if (op.routes_tokens()) return {routing_strategy(graph, op)};
  std::vector<OpStrategy> all(1);
  for (const Axis axis : usable_axes(graph, graph[op.outputs.front()].dims)) {
    for (int base = 0, count = length(all); base < count; ++base)
      add_with_axis(graph, op, OpStrategy(all[base]), axis, options, all);
  }
  // Instead of being gathered, keys and values may go around the queries' ranks in a ring.
  for (int base = 0, count = length(all); base < count; ++base) {
    if (causal_parts(graph, op, all[base]) == 1) continue;
    OpStrategy ring = all[base];
    ring.splits.set(op.rule.keys, ring.splits.of(op.rule.queries));
    all.push_back(std::move(ring));
  }
  return all;
}

bool is_legal(const Graph& graph, const Op& op, const OpStrategy& strategy) {
  if (op.routes_tokens()) return strategy == routing_strategy(graph, op);
  OpStrategy allowed;
  if (takes_partial_sums(graph, op)) allowed.partial_inputs = strategy.partial_inputs;
  AxisList used = allowed.partial_inputs;
  for (const Dim index : splittable_indices(graph, op)) {
    const AxisList& axes = strategy.splits.of(index);
    allowed.splits.set_factor(op.rule, index, axes);
    used.insert(used.end(), axes.begin(), axes.end());
  }
  if (op.rule.keys != no_dim && !strategy.splits.of(op.rule.keys).empty())
    allowed.splits.set(op.rule.keys, allowed.splits.of(op.rule.queries));
  const AxisList usable = usable_axes(graph, graph[op.outputs.front()].dims);
  const auto is_used_once = [&](Axis axis) {
    return contains(usable, axis) && std::ranges::count(used, axis) == 1;
  };
  return strategy == allowed && std::ranges::all_of(used, is_used_once) &&
         divides(graph, op, strategy);
}

OpStrategy following(const Graph& graph, const Op& op, int input, const Placement& placement) {
  OpStrategy strategy;
  strategy.splits.propagate(op.rule, indices_of(graph, op, input), placement);
  return is_legal(graph, op, strategy) ? strategy : OpStrategy();
}

OpStrategy strategy_with(const Graph& graph, const Op& op, const std::vector<Placement>& operands) {
  OpStrategy strategy;
  strategy.partial_inputs = operands.front().partial;
  for (int operand = 0; operand < length(operands); ++operand) {
    const Dims& indices = indices_of(graph, op, operand);
    for (int i = 0; i < length(indices); ++i) {
      const AxisList& axes = operands[operand].split[i];
      if (axes.size() > strategy.splits.of(indices[i]).size())
        strategy.splits.set_factor(op.rule, indices[i], axes);
    }
  }
  return strategy;
}

int causal_parts(const Graph& graph, const Op& op, const OpStrategy& strategy) {
  if (op.rule.keys == no_dim) return 1;
  return graph.mesh.size(strategy.splits.of(op.rule.queries));
}

}  // namespace stepcast
