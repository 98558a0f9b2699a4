#include "tools/shard/single_op/listing.h"

#include <fmt/format.h>

#include "core/plain_text.h"
#include "scenario/config/document.h"
#include "workload/ops/collective.h"
#include "workload/program/kernels.h"

namespace stepcast::sharding {
namespace {

Settings hardware_settings(const Mesh& mesh, const std::vector<std::string>& overrides) {
  Settings::Map values;
  apply_override(values, "cluster.base=dgx-h100");
  for (const std::string& assignment : overrides) apply_override(values, assignment);
  for (const auto& [key, setting] : values) {
    const bool is_of_hardware = key.starts_with("cluster.") || key.starts_with("software.");
    if (is_of_hardware && key != "cluster.devices" && key != "cluster.stage_devices" &&
        key != "cluster.degraded")
      continue;
    throw InputError(setting.where, key + " has no effect on a single operator or tensor.");
  }
  apply_override(values, fmt::format("cluster.devices={}", mesh.ranks()));
  return resolve_settings("--cluster", std::move(values));
}

/// The placements that a result can have after at most one collective.
std::vector<Placement> reduced_placements(const Graph& whole, Tensor result,
                                          const Placement& made) {
  if (made.partial.empty()) return {made};
  const Notation notation = single_op_notation(whole.mesh);
  std::vector<Placement> forms;
  for (const ReshardStep& step : steps_from(whole, whole[result].dims, made)) {
    const bool is_in_order = step.movement.kind == CollectiveKind::all_reduce ||
                             std::ranges::is_sorted(notation.digits(step.movement.axes));
    if (step.result.partial.empty() && is_in_order) forms.push_back(step.result);
  }
  return forms;
}

Graph sharded(const Graph& whole, const OpStrategy& own, const Placement& result) {
  const Op& first = whole.ops.front();
  Strategy strategy{.mesh = whole.mesh, .zigzag_parts = causal_parts(whole, first, own)};
  // A bias is added once, to the finished sum.
  for (const Op& op : whole.ops)
    strategy.planned.push_back(
        op.phase == Phase::forward && &op != &first ? following(whole, op, 0, result) : own);
  assign_input_shardings(whole, strategy);
  if (whole.input) strategy.annotations[whole.input.id] = own.input(whole, first, 0);
  strategy.annotations[whole.output.id] = result;
  strategy.routes.add(tensor_kind(whole, whole.output),
                      {own.result(whole, first, first.outputs.front()), result});
  Graph local = shard(whole, strategy);
  for (Parameter& parameter : local.parameters) {
    const Placement wanted = local[parameter.weight].placement;
    parameter.gradient = reshard(local, parameter.gradient, wanted, Phase::weight_gradient);
  }
  return local;
}

Bytes traffic_of(const Graph& graph, const Op& op) {
  Bytes traffic;
  for (const auto* operands : {&op.inputs, &op.outputs}) {
    for (const Tensor operand : *operands) traffic += traffic_of(graph, op, operand);
  }
  return traffic;
}

/// `op` is a collective or a slice.
ListedStep step_of(const Graph& graph, const Op& op, MeshHardware& hardware) {
  const Notation notation = single_op_notation(graph.mesh);
  const auto& [kind, axes, joined, cut] = op.movement;
  const Tensor result = op.outputs.front();
  const bool is_slice = !op.is_collective();
  const Bytes bytes = is_slice ? graph.local_bytes(result) : collective_size(graph, op);
  std::string digits = notation.digits(axes);
  if (!is_slice && kind == CollectiveKind::all_reduce) std::ranges::sort(digits);
  return {op.phase != Phase::forward,
          is_slice ? "slice" : std::string(name_of(kind)),
          graph[result].name,
          digits,
          graph.mesh.size(axes),
          bytes,
          is_slice ? kernel_time(slice_kernel(bytes), hardware.device)
                   : hardware.prices.of(kind, axes, bytes),
          notation.text(graph[result].placement)};
}

void add_costs(ListedStrategy& strategy, MeshHardware& hardware) {
  const Graph& graph = strategy.graph;
  for (const Op& op : graph.ops) {
    PassCost& pass = op.phase == Phase::forward ? strategy.forward : strategy.backward;
    if (op.is_collective()) {
      pass.time += strategy.collectives.emplace_back(step_of(graph, op, hardware)).time;
      continue;
    }
    if (op.kind->pattern == Pattern::view) continue;
    const Bytes traffic = traffic_of(graph, op);
    const Kernel kernel = kernel_of(graph, op, traffic);
    pass.flops += flops_of(kernel);
    pass.traffic += traffic;
    pass.time += kernel_time(kernel, hardware.device);
  }
  std::ranges::stable_sort(strategy.collectives, {}, &ListedStep::is_backward);
  // A reshape is a view.
  if (graph.ops.front().kind->pattern != Pattern::view)
    strategy.forward.memory = graph.local_bytes(graph.output);
  for (Tensor tensor{0}; tensor.id < length(graph.tensors); ++tensor.id) {
    if (graph[tensor].role == Role::intermediate && tensor != graph.input) continue;
    strategy.forward.memory += graph.local_bytes(tensor);
    if (graph[tensor].role != Role::data) strategy.backward.memory += graph.local_bytes(tensor);
  }
}

std::vector<Placement> read_ends(const Graph& graph, const std::string& text) {
  const Dims& dims = graph[graph.input].dims;
  const Notation notation = single_op_notation(graph.mesh);
  std::vector<Placement> ends = notation.placements(text, length(dims));
  if (length(ends) > 2) throw InputError("it takes only the first placement and the last.");
  for (const Placement& end : ends) {
    if (!divides(graph, dims, end))
      throw InputError(notation.text(end) + " splits a dimension that its axes don't divide.");
  }
  if (!std::ranges::includes(ends[0].partial, ends[1].partial))
    throw InputError("no collective makes a partial sum of what is not one.");
  return ends;
}

}  // namespace

MeshHardware read_mesh_hardware(const Graph& graph, const std::vector<std::string>& overrides) {
  Settings settings = hardware_settings(graph.mesh, overrides);
  const Device device = read_device(settings, graph.mesh.ranks());
  if (const DataType type = graph.tensors.front().type.element; !device.peak.contains(type)) {
    throw InputError(fmt::format("the device has no {} rate. Choose another type with --precision.",
                                 name_of(type)));
  }
  std::vector<std::string> warnings;
  const Interconnect interconnect = read_interconnect(settings, graph.mesh, warnings);
  return {device, Prices(graph.mesh, device, interconnect, read_runtime(settings).launch_cost),
          settings.text("cluster.name"), warnings};
}

std::vector<ListedStrategy> list_strategies(const Graph& whole, MeshHardware& hardware) {
  const Op& op = whole.ops.front();
  const Notation notation = single_op_notation(whole.mesh);
  std::vector<ListedStrategy> all;
  for (const OpStrategy& strategy : strategies_of(whole, op)) {
    std::vector<Placement> operands = strategy.operands(whole, op);
    for (const Placement& result : reduced_placements(whole, op.outputs.front(), operands.back())) {
      operands.back() = result;
      all.push_back({notation.name(op.kind, operands), sharded(whole, strategy, result)});
      add_costs(all.back(), hardware);
    }
  }
  std::ranges::stable_sort(all, {}, [](const ListedStrategy& strategy) {
    return strategy.forward.time + strategy.backward.time;
  });
  return all;
}

ListedResharding cheapest_resharding(const Graph& tensor, const std::string& ends,
                                     MeshHardware& hardware) {
  const std::vector<Placement> placements =
      at_location({"--reshard"}, [&] { return read_ends(tensor, ends); });
  ReshardTable& table = hardware.prices.routes(tensor, tensor.input).table();
  ListedResharding found{tensor};
  Graph& graph = found.graph;
  const auto follow = [&](Tensor moving, const Placement& to, Phase phase) {
    const auto legs = table.route(table.number_of(graph[moving].placement), table.number_of(to));
    for (const ReshardTable::Leg* leg : legs.value()) {
      const auto& [is_slice, movement, result] = leg->step;
      moving = ops::add_reshard_step(graph, moving, {is_slice, movement, result}, phase);
      found.steps.push_back(step_of(graph, graph.ops.back(), hardware));
    }
    return moving;
  };
  graph[graph.input].placement = placements[0];
  graph.output = follow(graph.input, placements[1], Phase::forward);
  // Each term of a sum has the sum's gradient, so a gradient is never partial.
  graph.output_gradient = graph.add_like(graph.input, {placements[1].split});
  graph[graph.output_gradient].name += ".grad";
  graph.input_gradient =
      follow(graph.output_gradient, {placements[0].split}, Phase::input_gradient);
  return found;
}

}  // namespace stepcast::sharding
