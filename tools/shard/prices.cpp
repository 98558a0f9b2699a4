#include "tools/shard/prices.h"

#include <algorithm>
#include <ranges>

#include "core/lists.h"
#include "tools/shard/solver/choices.h"
#include "workload/passes/activation_policy.h"
#include "workload/policies.h"
#include "workload/program/block_library.h"
#include "workload/program/kernels.h"
#include "workload/program/module_stages.h"

namespace stepcast::sharding {

RoutePrices::RoutePrices(const Graph& graph, Tensor tensor, const ReshardCost& cost,
                         Duration launch_cost)
    : table_(graph, tensor,
             [&](const ReshardStep& step, Bytes size) { return cost(step, size) + launch_cost; }),
      tp_(graph.mesh.nontrivial_axes({"tp"})),
      launch_cost_(launch_cost),
      known_(table_.count()) {}

const TimeSplit& RoutePrices::of(int from, int to) {
  std::vector<TimeSplit>& row = known_[from];
  for (int end = length(row); end < table_.count(); ++end) {
    const auto route = table_.route(from, end);
    TimeSplit& time = row.emplace_back(TimeSplit{route ? 0 : unbounded});
    for (int place = 0; route && place < length(*route); ++place) {
      const ReshardTable::Leg& leg = *(*route)[place];
      const bool on_tp = !leg.step.is_slice && leg.step.movement.axes == tp_;
      (on_tp ? time.hideable : time.exposed) += in_seconds(leg.time - launch_cost_);
      time.launching += in_seconds(launch_cost_);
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

Duration Prices::of(CollectiveKind kind, AxisList axes, Bytes size) {
  std::ranges::sort(axes);
  const auto [entry, is_new] = collectives_.try_emplace({kind, axes, size});
  if (is_new)
    entry->second = task_cost(device_, mesh_, library_)({.work = Communication{kind, size}}, axes);
  return entry->second;
}

RoutePrices& Prices::routes(const Graph& graph, Tensor tensor) {
  const auto cost = [&](const ReshardStep& step, Bytes size) {
    return step.is_slice ? kernel_time(slice_kernel(size), device_)
                         : of(step.movement.kind, step.movement.axes, size);
  };
  const std::tuple key{graph.local_bytes(tensor), graph.local_shape(tensor),
                       usable_axes(graph, graph[tensor].dims)};
  return routes_.try_emplace(key, graph, tensor, cost, launch_cost_).first->second;
}

ChoicePrice Prices::of_saved_byte(bool is_offloaded) const {
  ChoicePrice price{.saved = Bytes(1)};
  if (!is_offloaded) return price;
  constexpr Bytes sample = 1024_MiB;
  for (const auto& [phase, block] : offload_blocks(sample, host_stream)) {
    const Duration time = kernel_time(std::get<Kernel>(block.tasks.front().work), device_);
    price.each_micro_batch.hideable += in_seconds(time) / static_cast<double>(sample.count());
  }
  return price;
}

ChoicePrice Prices::of(const Job& job, ModuleRole role, const StrategyGroup& group,
                       const std::vector<OpStrategy>& choice) {
  Strategy strategy{.mesh = mesh_, .planned = choice};
  assign_input_shardings(group.graph, strategy);
  Graph local = shard(group.graph, strategy);
  ChoicePrice price;
  for (const StrategyGroup::Import& import : group.imports)
    price.imports.push_back(*strategy.annotations[import.own.id]);
  for (const Tensor made : local.losses) price.exports.push_back(local[made].placement);
  for (const Parameter& parameter : local.parameters)
    price.gradients.push_back(local[parameter.gradient].placement);

  if (!local.parameters.empty()) {
    const OptimizerOptions optimizer = optimizer_options(job, role);
    add_optimizer(local, optimizer);
    price.resident = device_resident_memory(job, local, !optimizer.borrows_tied).total();
  }
  BlockOptions options =
      block_options(job, contains(local.ops | std::views::transform(&Op::phase), Phase::reduce));
  // The tp collectives that can be hidden lie between groups, and are priced on the edges.
  options.overlap_tp = options.overlap_tp_backward = false;
  if (role == ModuleRole::layer)
    options.offloaded = offloaded_tensors(local, activation_policies(job.training).back());
  std::vector<AxisList> spans;
  options.slot_of = [&](const AxisList& axes, int) {
    spans.push_back(axes);
    return length(spans) - 1;
  };
  std::map<Phase, Block> blocks = lower_module(local, options);
  add_optimizer_offload(job, local, blocks);
  for (const auto& [phase, block] : blocks) {
    TimeSplit& time = is_once_a_step(phase) ? price.each_step : price.each_micro_batch;
    for (const Task& task : block.tasks) {
      // A module copies all that it offloads in one launch, whatever its groups choose.
      if (task.stream != host_stream)
        time.launching += in_seconds(launch_cost_) * task.launches.single;
      if (phase == Phase::forward)
        price.saved += (task.acquires - task.releases)[MemoryKind::activations];
      const auto* call = std::get_if<Communication>(&task.work);
      (task.stream == main_stream ? time.exposed : time.hideable) +=
          in_seconds(call != nullptr ? of(call->kind, spans[call->slot], call->bytes)
                                     : kernel_time(std::get<Kernel>(task.work), device_));
    }
  }
  return price;
}

}  // namespace stepcast::sharding
