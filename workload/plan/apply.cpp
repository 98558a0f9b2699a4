#include "workload/plan/apply.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/crc.hpp>
#include <numeric>
#include <set>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/suggestion.h"
#include "workload/layers/strategy.h"
#include "workload/plan/notation.h"

namespace stepcast {
namespace {

OpStrategy read_strategy(const Graph& graph, const Op& op, const PlannedOp& planned,
                         const Notation& notation) {
  try {
    const std::vector<Placement> operands = notation.operands(planned.strategy, graph, op);
    OpStrategy strategy = strategy_with(graph, op, operands);
    if (!is_legal(graph, op, strategy))
      throw InputError("the operator can't be split so, or its sizes don't divide.");
    const std::vector<Placement> implied = strategy.operands(graph, op);
    if (implied == operands) return strategy;
    throw InputError("its placements disagree. Those splits give " +
                     notation.name(op.kind, implied) + ".");
  } catch (const InputError& cause) {
    throw InputError(fmt::format("the strategy of {} in the {} is '{}', but {}", op.name,
                                 graph.name, excerpt(planned.strategy), cause.what()));
  }
}

std::vector<OpStrategy> read_strategies(const Graph& graph, const std::string& block,
                                        const ShardingPlan& plan, const Notation& notation) {
  const auto listed = plan.blocks.find(block);
  if (listed == plan.blocks.end()) throw InputError("the plan has no block '" + block + "'.");
  std::vector<OpStrategy> strategies(graph.ops.size());
  auto next = listed->second.begin();
  for (int index = 0; index < length(graph.ops); ++index) {
    const Op& op = graph.ops[index];
    if (op.source >= 0) continue;
    if (next == listed->second.end() || next->name != op.name) {
      throw InputError(
          fmt::format("operator {} of the block '{}' must be {}. If the job differs from the "
                      "plan's, run `stepcast shard` again.",
                      next - listed->second.begin() + 1, block, op.name));
    }
    strategies[index] = read_strategy(graph, op, *next++, notation);
  }
  if (next == listed->second.end()) return strategies;
  throw InputError(
      fmt::format("the block '{}' has no operator {} at its end.", block, excerpt(next->name)));
}

std::vector<Placement> placements_of(const PlannedReshard& route, const Notation& notation) {
  const auto dimensions =
      route.tensor.ends_with("[]") ? 0 : std::ranges::count(route.tensor, ',') + 1;
  return notation.placements(route.steps, static_cast<int>(dimensions));
}

ReshardPaths read_routes(const ShardingPlan& plan, const Notation& notation) {
  ReshardPaths routes;
  for (const PlannedReshard& route : plan.routes)
    routes.add(route.tensor, placements_of(route, notation));
  return routes;
}

/// Lists each tensor also in fp32 and in the activations' type, since a gradient's type follows
/// other settings.
std::vector<std::string> tensor_kinds(const Modules& whole) {
  const Graph& head = whole[whole.head()];
  std::set<std::string> kinds;
  for (Graph graph : whole) {
    for (Tensor tensor{0}; tensor.id < length(graph.tensors); ++tensor.id) {
      for (const NumberFormat type :
           {graph[tensor].type, NumberFormat(DataType::fp32), head[head.input].type}) {
        graph[tensor].type = type;
        kinds.insert(tensor_kind(graph, tensor));
      }
    }
  }
  return {kinds.begin(), kinds.end()};
}

Placement read_boundary(const Graph& head, const ShardingPlan& plan, const Notation& notation) {
  const Dims& dims = head[head.input].dims;
  Placement boundary = notation.placement(plan.boundary, length(dims));
  const AxisList of_experts = head.mesh.nontrivial_axes({"expert_dp", "expert_tp", "ep"});
  if (boundary.partial.empty() && divides(head, dims, boundary) &&
      !boundary.splits_on_any(of_experts))
    return boundary;
  throw InputError(fmt::format("the boundary is '{}', but {} can't pass between blocks so.",
                               plan.boundary, tensor_kind(head, head.input)));
}

/// No collective makes a tensor partial, so an input that is read as a partial sum must be one.
void check_partial_inputs(const Graph& graph, const std::vector<OpStrategy>& strategies) {
  std::vector<AxisList> partial(graph.tensors.size());
  for (int index = 0; index < length(graph.ops); ++index) {
    const Op& op = graph.ops[index];
    const OpStrategy& strategy = strategies[op.source >= 0 ? op.source : index];
    for (const Tensor input : op.inputs) {
      if (!op.kind->is_sum || std::ranges::includes(partial[input.id], strategy.partial_inputs))
        continue;
      throw InputError(fmt::format("{} in the {} wants {} as a partial sum, which it is not.",
                                   op.name, graph.name, graph[input].name));
    }
    for (const Tensor output : op.outputs)
      partial[output.id] = strategy.result(graph, op, output).partial;
  }
}

}  // namespace

Strategies planned_strategies(const Modules& whole, const ShardingPlan& plan) {
  const Graph& head = whole[whole.head()];
  const Notation notation(head.mesh, plan.axes);
  const ReshardPaths routes = read_routes(plan, notation);
  const Placement boundary = read_boundary(head, plan, notation);
  Strategies strategies(whole.size());
  int zigzag_parts = 1;
  for (const ModuleId id : whole.ids()) {
    const Graph& graph = whole[id];
    Strategy& strategy =
        strategies[id] = {.mesh = graph.mesh,
                          .planned = read_strategies(graph, whole.name(id), plan, notation),
                          .routes = routes};
    check_partial_inputs(graph, strategy.planned);
    assign_input_shardings(graph, strategy);
    for (const Tensor end : {graph.input, graph.output}) {
      if (end) strategy.annotations[end.id] = boundary;
    }
    for (int op = 0; op < length(graph.ops); ++op) {
      if (graph.ops[op].source >= 0) continue;
      zigzag_parts =
          std::lcm(zigzag_parts, causal_parts(graph, graph.ops[op], strategy.planned[op]));
    }
  }
  // All modules store the tokens in one order.
  for (Strategy& strategy : strategies) strategy.zigzag_parts = zigzag_parts;
  return strategies;
}

ShardingPlan plan_of_layout(const Modules& whole, const Job& job) {
  const Layout& layout = job.layout;
  ShardingPlan plan{plan_axes(layout.mesh())};
  const Notation notation(layout.mesh(), plan.axes);
  for (const ModuleId id : whole.base_ids()) {
    const Graph& graph = whole[id];
    const Strategy strategy = megatron_strategy(graph, whole.spec(id, job.model), layout);
    if (id == whole.head()) plan.boundary = notation.text(*strategy.annotations[graph.input.id]);
    const std::vector<OpStrategy> taken = propagated_strategies(graph, strategy);
    for (int index = 0; index < length(graph.ops); ++index) {
      const Op& op = graph.ops[index];
      if (op.source >= 0) continue;
      plan.blocks[whole.name(id)].push_back(
          {op.name, notation.name(op.kind, taken[index].operands(graph, op))});
    }
  }
  return plan;
}

void check_plan_names(const Modules& whole, const ShardingPlan& plan) {
  for (const auto& block : plan.blocks) {
    if (!contains(whole.names(), block.first))
      throw InputError(fmt::format("the model has no block '{}'.", excerpt(block.first)));
  }
  const std::vector<std::string> kinds = tensor_kinds(whole);
  const Notation notation(whole[whole.head()].mesh, plan.axes);
  std::set<std::tuple<std::string, Placement, Placement>> seen;
  for (const PlannedReshard& route : plan.routes) {
    if (!contains(kinds, route.tensor)) {
      const auto match = close_match(route.tensor, kinds);
      throw InputError(fmt::format("no tensor to reshard is '{}'.{}", excerpt(route.tensor),
                                   match ? " Did you mean '" + *match + "'?" : ""));
    }
    const std::vector<Placement> placements = placements_of(route, notation);
    if (seen.emplace(route.tensor, placements.front(), placements.back()).second) continue;
    throw InputError(fmt::format("{} has two reshardings {}.", route.tensor,
                                 notation.route({placements.front(), placements.back()})));
  }
}

void check_tied_weight(const Graph& embedding, const Graph& head) {
  for (const Parameter& first : embedding.parameters) {
    for (const Parameter& second : head.parameters) {
      if (!embedding[first.weight].tied || !head[second.weight].tied) continue;
      if (embedding[first.gradient].placement == head[second.gradient].placement) continue;
      throw InputError(
          "the embedding and the head share a weight, so they must split it alike, and split "
          "their tokens over the same axes.");
    }
  }
}

std::string graph_hash(const Modules& whole) {
  std::string text;
  for (const ModuleId id : whole.base_ids()) {
    const Graph& graph = whole[id];
    for (const Op& op : graph.ops) {
      if (op.phase != Phase::forward) continue;
      text += fmt::format("{} {}", op.name, op.hash_text());
      for (const auto* operands : {&op.inputs, &op.outputs}) {
        for (const Tensor operand : *operands) {
          text += fmt::format(" {} {} {}", graph[operand].name, name_of(graph[operand].type),
                              fmt::join(graph.local_shape(operand), "x"));
        }
      }
      text += '\n';
    }
  }
  for (int position = 0; position < whole.positions(); ++position)
    text += whole.name(whole.base_at(position)) + '\n';
  constexpr std::uint64_t ecma_182 = 0x42F0E1EBA9EA3693;
  boost::crc_optimal<64, ecma_182> checksum;
  checksum.process_bytes(text.data(), text.size());
  return fmt::format("{:016x}", checksum.checksum());
}

}  // namespace stepcast
