#include "workload/program/training_step.h"

#include <algorithm>

#include "core/lists.h"
#include "workload/layers/totals.h"
#include "workload/pipeline/stage_split.h"
#include "workload/program/assembly.h"
#include "workload/program/lowering.h"
#include "workload/program/pipeline_plan.h"
#include "workload/program/placement_check.h"

namespace stepcast {
namespace {

/// For each layer and then the head, the number of weights that matmuls read.
std::vector<std::int64_t> matmul_weights(const Modules& modules) {
  std::vector<std::int64_t> by_module(modules.size());
  for (const ModuleId module : modules.ids()) {
    const Graph& graph = modules[module];
    for (const Op& op : graph.ops) {
      if (op.is_matmul() && op.phase == Phase::weight_gradient)
        by_module[module] += graph.local_elements(op.outputs.front());
    }
  }
  std::vector<std::int64_t> weights;
  for (int position = 1; position < modules.positions(); ++position)
    weights.push_back(by_module[modules.base_at(position)]);
  return weights;
}

/// By position, the time of a forward and a backward pass.
std::vector<Duration> module_times(const Job& job, const ModuleCosts& modules) {
  std::vector<Duration> times;
  const ModuleTable table(job);
  for (int position = 0; position < table.positions(); ++position) {
    const ChunkCosts& module = modules.at(table.base_at(position));
    // Paired passes exchange tokens beside each other's compute.
    const Duration hidden = job.layout.pairs_passes() ? module.token_exchanges : Duration();
    times.push_back(std::max(module.forward + module.backward() - hidden, hidden));
  }
  return times;
}

/// The modules' times on each kind of device, and which kind each chunk runs on.
struct DeviceKinds {
  std::vector<std::vector<Duration>> times;
  std::vector<int> of_chunk;
};

DeviceKinds device_kinds(const Job& job, const PipelineCosts& costs) {
  const Layout& layout = job.layout;
  if (costs.by_stage.empty())
    return {{module_times(job, costs.modules)}, std::vector(layout.chunks(), 0)};
  DeviceKinds kinds;
  for (int chunk = 0; chunk < layout.chunks(); ++chunk) {
    const int stage = layout.stage_of_chunk(chunk);
    std::vector<Duration> times = module_times(job, costs.by_stage[stage]);
    if (layout.traits().bidirectional) {
      std::ranges::transform(times, module_times(job, costs.by_stage[layout.pp - 1 - stage]),
                             times.begin(), [](Duration a, Duration b) { return std::max(a, b); });
    }
    const auto known = std::ranges::find(kinds.times, times);
    kinds.of_chunk.push_back(static_cast<int>(known - kinds.times.begin()));
    if (known == kinds.times.end()) kinds.times.push_back(std::move(times));
  }
  return kinds;
}

bool balances_weights(const Job& job) {
  return job.framework.balance == Balance::weights && job.model.layers >= job.layout.chunks();
}

std::vector<int> split_into_chunks(const Job& job, const PipelineCosts& costs) {
  const Layout& layout = job.layout;
  if (!layout.chunk_layers.empty()) return layout.chunk_layers;
  if (layout.split_rule != SplitRule::balanced)
    return split_layers(layout.split_rule, layout.chunks(),
                        std::vector<Duration>(job.model.layers + 2));
  if (balances_weights(job) && costs.by_stage.empty())
    return split_by_weights(layout.chunks(), costs.matmul_weights);
  const DeviceKinds kinds = device_kinds(job, costs);
  std::vector<int> layers = balance_layers(kinds.times, kinds.of_chunk);
  if (layout.traits().v_shaped && length(kinds.times) == 1)
    balance_mirrored_stages(layers, kinds.times.front());
  return layers;
}

/// The other rules' splits, and the balanced ones if all stages had the same device.
std::vector<std::vector<int>> other_splits(const std::vector<int>& own, const Job& job,
                                           const PipelineCosts& costs) {
  std::vector<std::vector<int>> others;
  const int chunks = job.layout.chunks();
  for (const std::vector<Duration>& times : device_kinds(job, costs).times) {
    for (const SplitRule rule : {SplitRule::even, SplitRule::ends_count, SplitRule::balanced}) {
      if (!can_split(rule, job.model.layers, chunks)) continue;
      std::vector<int> split = split_layers(rule, chunks, times);
      if (split != own && !contains(others, split)) others.push_back(std::move(split));
    }
  }
  return others;
}

/// Each chunk sends the next its first module's input, and gets back the gradient.
ChunkGraph chain_of_chunks(const Job& job, const TrainingStep& step) {
  ChunkGraph chunks{.tied_chunks = {0, step.chunk_of.back()}};
  for (int position = 1; position < length(step.chunk_of); ++position) {
    const int chunk = step.chunk_of[position];
    if (step.chunk_of[position - 1] == chunk) continue;
    const Graph& graph = step.graph_at(position);
    const auto add = [&](int from, int to, Tensor tensor) {
      const Bytes size = graph.local_bytes(tensor);
      chunks.edges.push_back({from, to, size, size, position});
    };
    add(chunk - 1, chunk, graph.input);
    if (!job.training.forward_only) add(chunk, chunk - 1, graph.input_gradient);
  }
  return chunks;
}

/// The periods of the steady state that needn't be assembled, since they only repeat the others.
/// With four micro-batches for each stage, two periods lie between the fill and the drain.
int spare_periods(const Job& job) {
  if (!job.layout.traits().alternates || job.training.forward_only) return 0;
  const int needed = 4 * std::max(2, job.layout.pp);
  return std::max(0, job.micro_batches() - needed) / micro_batch_period(job.layout);
}

}  // namespace

PipelineCosts schedule_costs(const Job& job, const BlockLibrary& blocks, const TaskCost& cost,
                             const Overheads& overheads) {
  const Task send{.work = Communication{CollectiveKind::send, blocks.message_size()}};
  return {blocks.module_costs(cost, overheads),
          cost(send, job.layout.mesh().nontrivial_axes({"pp"}))};
}

PipelineCosts pipeline_costs(const Job& job, const Modules& modules, const BlockLibrary& blocks,
                             const TaskCost& cost, const Overheads& overheads) {
  PipelineCosts costs = schedule_costs(job, blocks, cost, overheads);
  costs.matmul_weights = matmul_weights(modules);
  return costs;
}

bool compares_splits(const Job& job) {
  return job.layout.split_rule == SplitRule::balanced && job.layout.chunk_layers.empty() &&
         !balances_weights(job);
}

void place_layers(const Job& job, const PipelineCosts& costs, TrainingStep& step) {
  step.shares_tied_weight = job.layout.ends_share_a_stage();
  step.chunk_layers = split_into_chunks(job, costs);
  check_split(job, step.chunk_layers);
  // A job's extra pass may have given some positions modules of their own.
  const ModuleTable table = step.modules ? ModuleTable(*step.modules) : ModuleTable(job);
  step.module_of.clear();
  step.chunk_of.clear();
  for (int chunk = 0; chunk < length(step.chunk_layers); ++chunk) {
    const auto add = [&](int policy) {
      step.module_of.push_back(table.variant_at(length(step.module_of), policy != 0));
      step.chunk_of.push_back(chunk);
    };
    if (chunk == 0) add(job.training.policy_of_ends());
    for (int layer = 0; layer < step.chunk_layers[chunk]; ++layer)
      add(job.training.policy_of_layer(layer));
    if (chunk + 1 == length(step.chunk_layers)) add(job.training.policy_of_ends());
  }
}

Schedule plan_schedule(const Layout& layout, int micro_batches, const TrainingStep& step,
                       const PipelineCosts& costs) {
  if (layout.traits().from_file) return layout.custom_schedule;
  PipelineShape shape{layout.pp, micro_batches, layout.virtual_stages};
  shape.pairs_passes = layout.ep_overlap;
  if (layout.traits().memory_budget > 0) {
    shape.costs.resize(layout.chunks());
    for (int position = 0; position < length(step.module_of); ++position) {
      const int chunk = step.chunk_of[position];
      const ModuleCosts& modules =
          costs.by_stage.empty() ? costs.modules : costs.by_stage[layout.stage_of_chunk(chunk)];
      shape.costs[chunk] += modules.at(step.module_of[position]);
    }
    shape.transfer = costs.transfer;
  }
  return make_schedule(layout.schedule, shape);
}

int TrainingStep::layers_on(int stage) const {
  return static_cast<int>(std::ranges::count_if(stage_positions[stage], [&](int position) {
    return modules->role(module_of[position]) == ModuleRole::layer;
  }));
}

std::int64_t TrainingStep::parameters_on(int stage) const {
  std::int64_t sum = 0;
  for (const int position : stage_positions[stage]) {
    sum = checked_add(sum, stored_parameters(graph_at(position), stores_tied_weight(position)));
  }
  return sum;
}

TrainingStep build_training_step(const Job& job, const PlanningCosts& planning,
                                 std::shared_ptr<const Lowering> lowering) {
  if (!lowering) lowering = std::make_shared<const Lowering>(job);
  TrainingStep step{.modules = {lowering, &lowering->modules()}};
  BlockLibrary blocks = lowering->blocks_for(job);
  const bool needs_costs =
      job.layout.split_rule == SplitRule::balanced || job.layout.traits().memory_budget > 0;
  PipelineCosts costs;
  if (needs_costs) {
    costs = pipeline_costs(job, *step.modules, blocks, planning.task, planning.overheads);
    for (const TaskCost& cost : planning.by_stage)
      costs.by_stage.push_back(blocks.module_costs(cost, planning.overheads));
  }
  place_layers(job, costs, step);
  if (compares_splits(job)) step.other_splits = other_splits(step.chunk_layers, job, costs);
  const int periods = spare_periods(job);
  step.schedule = plan_schedule(
      job.layout, job.micro_batches() - periods * micro_batch_period(job.layout), step, costs);
  assemble(job, chain_of_chunks(job, step), blocks, step);
  if (periods > 0) {
    for (StageProgram& stage : step.program.stages) stage.steps.stretch(periods);
    step.schedule = plan_schedule(job, step, costs);
  }
  check_placement(job, step);
  return step;
}

}  // namespace stepcast
