#include "workload/plan/op_strategy.h"

#include <algorithm>
#include <set>

#include "core/lists.h"

namespace stepcast {
namespace {

const Dims& dims_of(const Graph& graph, const Op& op, int operand) {
  return graph[operand_of(op, operand)].dims;
}

bool adds_alike(const Graph& graph, const Op& op) {
  return op.kind->is_sum && std::ranges::all_of(op.inputs, [&](Tensor term) {
           return graph[term].dims.size() == graph[op.outputs.front()].dims.size();
         });
}

OpStrategy unsplit(const Graph& graph, const Op& op) {
  if (op.stated.empty()) return {Splits(graph)};
  int indices = 0;
  for (const Stated& operand : op.stated) {
    for (const int letter : operand.indices) indices = std::max(indices, letter + 1);
  }
  return {Splits(indices)};
}

void set_with_twin(const Op& op, Dim index, const AxisList& axes, Splits& splits) {
  splits.set(index, axes);
  if (!contains(op.rule.same_factor, index)) return;
  for (const Dim twin : op.rule.same_factor) splits.set(twin, axes);
}

/// Each once, and of linked ones only the first. An expert's slots hold whichever tokens came.
Dims splittable_indices(const Graph& graph, const Op& op) {
  Dims indices;
  for (int operand = 0; operand <= length(op.inputs); ++operand) {
    const Dims& own = indices_of(graph, op, operand);
    for (int place = 0; place < length(own); ++place) {
      const Dim index =
          contains(op.rule.same_factor, own[place]) ? op.rule.same_factor.front() : own[place];
      const Dimension& dimension = graph.dims[dims_of(graph, op, operand)[place]];
      if (!contains(indices, index) && !contains(op.rule.need_replication, own[place]) &&
          dimension.meaning != Dimension::Meaning::expert_slot)
        indices.push_back(index);
    }
  }
  return indices;
}

OpStrategy own_tokens(const Graph& graph, const Op& op) {
  OpStrategy strategy = unsplit(graph, op);
  const Dims& gates = graph[op.inputs.back()].dims;
  strategy.splits.set(gates[0], graph.mesh.real_axes({"dp"}));
  strategy.splits.set(gates[1], graph.mesh.real_axes({"sp", "tp"}));
  strategy.splits.set(op.rule.need_replication.front(),
                      usable_axes(graph, op.rule.need_replication));
  return strategy;
}

/// Heads that share a key head may be split further than the key heads are.
bool divides(const Graph& graph, const Op& op, const OpStrategy& strategy) {
  const Dims& twins = op.rule.same_factor;
  const auto is_shared = [&](Dim dim) {
    return op.rule.shares_entries && contains(twins, dim) &&
           graph.dims[dim].size < std::max(graph.dims[twins[0]].size, graph.dims[twins[1]].size);
  };
  for (int operand = 0; operand <= length(op.inputs); ++operand) {
    const Dims& indices = indices_of(graph, op, operand);
    for (int place = 0; place < length(indices); ++place) {
      if (is_shared(indices[place])) continue;
      const std::int64_t size = graph.dims[dims_of(graph, op, operand)[place]].size;
      if (size % graph.mesh.size(strategy.splits.of(indices[place])) != 0) return false;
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
    for (int place = last; place >= (options.any_order ? 0 : last); --place) {
      AxisList axes = base.splits.of(index);
      axes.insert(axes.begin() + place, axis);
      OpStrategy split = base;
      set_with_twin(op, index, axes, split.splits);
      if (divides(graph, op, split)) all.push_back(std::move(split));
    }
  }
  if (!options.partial_terms || !adds_alike(graph, op)) return;
  AxisList& terms = all.emplace_back(base).terms;
  terms.insert(std::ranges::lower_bound(terms, axis), axis);
}

}  // namespace

Placement OpStrategy::input(const Graph& graph, const Op& op, int input) const {
  Placement placement =
      splits.operand(graph, dims_of(graph, op, input), indices_of(graph, op, input));
  if (op.kind->is_sum) placement.partial = terms;
  return placement;
}

Placement OpStrategy::result(const Graph& graph, const Op& op, Tensor output) const {
  const Dims& dims = graph[output].dims;
  Placement placement =
      splits.operand(graph, dims, op.stated.empty() ? dims : op.stated.back().indices);
  std::set<Axis> partial(terms.begin(), terms.end());
  for (int operand = 0; operand < length(op.inputs) && !op.routes_tokens(); ++operand) {
    for (const Dim index : indices_of(graph, op, operand)) {
      if (index != op.rule.self_reduced)
        partial.insert(splits.of(index).begin(), splits.of(index).end());
    }
  }
  std::erase_if(partial, [&](Axis axis) { return placement.splits_on(axis); });
  placement.partial.assign(partial.begin(), partial.end());
  return placement;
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
  return at_experts ? graph.mesh.real_axes({"expert_dp", "expert_tp", "ep"})
                    : graph.mesh.real_axes({"dp", "sp", "tp"});
}

std::vector<OpStrategy> strategies_of(const Graph& graph, const Op& op,
                                      const StrategyOptions& options) {
  if (op.routes_tokens()) return {own_tokens(graph, op)};
  std::vector<OpStrategy> all{unsplit(graph, op)};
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
  if (op.routes_tokens()) return strategy == own_tokens(graph, op);
  OpStrategy allowed = unsplit(graph, op);
  if (adds_alike(graph, op)) allowed.terms = strategy.terms;
  AxisList used = allowed.terms;
  for (const Dim index : splittable_indices(graph, op)) {
    const AxisList& axes = strategy.splits.of(index);
    set_with_twin(op, index, axes, allowed.splits);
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
  OpStrategy strategy = unsplit(graph, op);
  strategy.splits.claim(op, indices_of(graph, op, input), placement);
  return is_legal(graph, op, strategy) ? strategy : unsplit(graph, op);
}

OpStrategy strategy_with(const Graph& graph, const Op& op, const std::vector<Placement>& operands) {
  OpStrategy strategy = unsplit(graph, op);
  strategy.terms = operands.front().partial;
  for (int operand = 0; operand < length(operands); ++operand) {
    const Dims& indices = indices_of(graph, op, operand);
    for (int place = 0; place < length(indices); ++place) {
      const AxisList& axes = operands[operand].split[place];
      if (axes.size() > strategy.splits.of(indices[place]).size())
        set_with_twin(op, indices[place], axes, strategy.splits);
    }
  }
  return strategy;
}

int causal_parts(const Graph& graph, const Op& op, const OpStrategy& strategy) {
  if (op.rule.keys == no_dim) return 1;
  return graph.mesh.size(strategy.splits.of(op.rule.queries));
}

}  // namespace stepcast
