#include "tools/shard/prices.h"

#include <algorithm>
#include <utility>

#include "tools/shard/solver/choices.h"
#include "workload/program/kernels.h"
#include "workload/program/module_blocks.h"
#include "workload/program/module_stages.h"

namespace stepcast::sharding {
namespace {

bool is_hideable(const Framework& framework, Phase phase, CollectiveKind kind) {
  if (kind == CollectiveKind::send_recv) return framework.sp_overlap;
  const bool moves_weights = phase == Phase::forward_gather || phase == Phase::backward_gather ||
                             phase == Phase::reduce || phase == Phase::sync ||
                             phase == Phase::param_all_gather;
  return moves_weights && framework.dp_overlap;
}

}  // namespace

RoutePrices::RoutePrices(const Graph& graph, Tensor tensor, const StepCost& cost,
                         Duration launch_cost)
    : table_(graph, tensor,
             [&](const RouteStep& step, Bytes size) { return cost(step, size) + launch_cost; }),
      tp_(graph.mesh.real_axes({"tp"})),
      launch_cost_(launch_cost),
      known_(table_.count()) {}

const Work& RoutePrices::of(int from, int to) {
  std::vector<Work>& row = known_[from];
  for (int end = length(row); end < table_.count(); ++end) {
    const auto route = table_.route(from, end);
    Work& work = row.emplace_back(Work{route ? 0 : unbounded});
    for (int place = 0; route && place < length(*route); ++place) {
      const RouteTable::Leg& leg = *(*route)[place];
      const bool on_tp = !leg.step.is_slice && leg.step.movement.axes == tp_;
      (on_tp ? work.hideable : work.exposed) += in_seconds(leg.time - launch_cost_);
      work.launching += in_seconds(launch_cost_);
    }
  }
  return row[to];
}

Prices::Prices(Mesh mesh, Device device, const Interconnect& interconnect, Duration launch_cost)
    : mesh_(std::move(mesh)),
      device_(std::move(device)),
      launch_cost_(launch_cost),
      topology_(interconnect.fabric),
      library_(topology_, interconnect.collectives) {}

Duration Prices::of(CollectiveKind kind, const AxisList& axes, Bytes size) {
  AxisList sorted = axes;
  std::ranges::sort(sorted);
  const auto [entry, is_new] = collectives_.try_emplace({kind, sorted, size});
  if (is_new)
    entry->second =
        task_cost(device_, mesh_, library_)({.work = Communication{kind, size}}, sorted);
  return entry->second;
}

RoutePrices& Prices::routes(const Graph& graph, Tensor tensor) {
  std::unique_ptr<RoutePrices>& known =
      routes_[{element_size(graph[tensor].type), graph.local_shape(tensor),
               usable_axes(graph, graph[tensor].dims)}];
  const auto cost = [&](const RouteStep& step, Bytes size) {
    return step.is_slice ? kernel_time(slice_kernel(size), device_)
                         : of(step.movement.kind, step.movement.axes, size);
  };
  if (!known) known = std::make_unique<RoutePrices>(graph, tensor, cost, launch_cost_);
  return *known;
}

UnitPrice Prices::of(const Job& job, ModuleKind module, const Unit& unit,
                     const std::vector<OpStrategy>& choice) {
  Strategy strategy{.mesh = mesh_, .planned = choice};
  assign_input_shardings(unit.graph, strategy);
  Graph local = shard(unit.graph, strategy);
  UnitPrice price;
  for (const Unit::Import& import : unit.imports)
    price.imports.push_back(*strategy.homes[import.own.id]);
  for (const Tensor made : local.losses) price.exports.push_back(local[made].placement);
  for (const Parameter& parameter : local.parameters)
    price.gradients.push_back(local[parameter.gradient].placement);

  if (!local.parameters.empty()) {
    const OptimizerOptions optimizer = optimizer_options(job, module);
    add_optimizer(local, optimizer);
    MemoryUse resident = resident_memory(local, !optimizer.borrows_tied);
    if (job.training.offloads(Offload::optimizer)) {
      const Bytes state = std::exchange(resident[MemoryKind::optimizer], {});
      price.each_step.exposed += 2 * in_seconds(kernel_time(HostCopy{state}, device_));
    }
    price.resident = resident.total();
  }
  std::vector<AxisList> spans;
  const BlockOptions options{
      .fusion = {job.framework.fusion, job.framework.accumulation == Accumulation::fused},
      .stream_of = [](Phase) { return main_stream; },
      .slot_of =
          [&](const AxisList& axes, int) {
            spans.push_back(axes);
            return length(spans) - 1;
          }};
  for (const auto& [phase, block] : lower_module(local, options)) {
    Work& work = is_once_a_step(phase) ? price.each_step : price.each_micro_batch;
    for (const Task& task : block.tasks) {
      work.launching += in_seconds(launch_cost_);
      if (phase == Phase::forward)
        price.saved += (task.acquires - task.releases)[MemoryKind::activations];
      if (const auto* call = std::get_if<Communication>(&task.work)) {
        (is_hideable(job.framework, phase, call->kind) ? work.hideable : work.exposed) +=
            in_seconds(of(call->kind, spans[call->slot], call->bytes));
      } else {
        work.exposed += in_seconds(kernel_time(std::get<Kernel>(task.work), device_));
      }
    }
  }
  return price;
}

}  // namespace stepcast::sharding
