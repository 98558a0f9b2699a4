#include "workload/program/training_step.h"

#include <algorithm>

#include "core/lists.h"
#include "workload/models/totals.h"
#include "workload/pipeline/stage_split.h"
#include "workload/program/assembly.h"
#include "workload/program/lowering.h"
#include "workload/program/module_stages.h"
#include "workload/program/pipeline_plan.h"
#include "workload/program/placement_check.h"

namespace stepcast {
namespace {

/// A layer that is `kept` is not recomputed.
ModuleKind variant_at(int position, bool kept, const Job& job) {
  if (job.model.sheets && job.conventions.reshards_on_arrival) {
    if (position == job.model.layers) return last_layer_module;
    if (position == 1) return first_layer_module;
  }
  const ModuleKind kind = module_at(position, job.model);
  return kept ? kept_variant(kind, job.model) : kind;
}

/// Fills in which chunk and which module each position is.
void place_modules(const Job& job, TrainingStep& step) {
  step.module_of.clear();
  step.chunk_of.clear();
  for (int chunk = 0; chunk < length(step.chunk_layers); ++chunk) {
    const auto add = [&](bool kept) {
      step.module_of.push_back(variant_at(length(step.module_of), kept, job));
      step.chunk_of.push_back(chunk);
    };
    if (chunk == 0) add(false);
    for (int layer = 0; layer < step.chunk_layers[chunk]; ++layer) {
      add(layer >= job.training.recompute_layers.value_or(job.model.layers));
    }
    // Megatron recomputes the extra prediction layers only if it recomputes all others.
    if (chunk + 1 == length(step.chunk_layers)) add(job.training.recompute_layers.has_value());
  }
}

/// Of each layer and the head: the weights that matmuls read.
std::vector<std::int64_t> matmul_weights(const Job& job, const Modules& modules) {
  std::array<std::int64_t, module_kinds.size()> by_module{};
  for (const ModuleKind kind : module_kinds) {
    const Graph& graph = modules[kind];
    for (const Op& op : graph.ops) {
      if (op.is_matmul() && op.phase == Phase::weight_gradient)
        by_module.at(kind) += graph.local_elements(op.outputs.front());
    }
  }
  std::vector<std::int64_t> weights;
  for (int position = 1; position <= job.model.layers + 1; ++position)
    weights.push_back(by_module.at(module_at(position, job.model)));
  return weights;
}

/// Forward and backward of the embedding, each layer and the head.
std::vector<Duration> module_times(const Job& job, const ModuleCosts& modules) {
  std::vector<Duration> times;
  for (int position = 0; position < job.model.layers + 2; ++position) {
    const ChunkCosts& module = modules.at(module_at(position, job.model));
    times.push_back(module.forward + module.backward());
  }
  return times;
}

int stage_of_chunk(const Layout& layout, int chunk) {
  const std::vector<int>& custom = layout.custom_schedule.stage_of_chunk;
  const int stage = custom.empty() ? chunk % layout.pp : custom[chunk];
  return is_v_shaped(layout.schedule) && chunk >= layout.pp ? layout.pp - 1 - stage : stage;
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
    const int stage = stage_of_chunk(layout, chunk);
    std::vector<Duration> times = module_times(job, costs.by_stage[stage]);
    if (layout.schedule == ScheduleKind::dualpipe) {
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
    return split_layers(layout.split_rule, layout.chunks(), module_times(job, costs.modules));
  if (balances_weights(job) && costs.by_stage.empty())
    return split_by_weights(layout.chunks(), costs.matmul_weights);
  const DeviceKinds kinds = device_kinds(job, costs);
  return balance_layers(kinds.times, kinds.of_chunk);
}

/// The other rules' splits, and the balanced ones if all stages had the same device.
std::vector<std::vector<int>> rivals_of_split(const std::vector<int>& own, const Job& job,
                                              const PipelineCosts& costs) {
  std::vector<std::vector<int>> rivals;
  const int chunks = job.layout.chunks();
  for (const std::vector<Duration>& times : device_kinds(job, costs).times) {
    for (const SplitRule rule : {SplitRule::even, SplitRule::ends_count, SplitRule::balanced}) {
      if (!can_split(rule, job.model.layers, chunks)) continue;
      std::vector<int> split = split_layers(rule, chunks, times);
      if (split != own && !contains(rivals, split)) rivals.push_back(std::move(split));
    }
  }
  return rivals;
}

}  // namespace

PipelineCosts pipeline_costs(const Job& job, const Modules& modules, const BlockLibrary& blocks,
                             const TaskCost& cost, Duration launch_cost) {
  const Task send{.work = Communication{CollectiveKind::send, blocks.message_size()}};
  return {blocks.module_costs(cost, launch_cost), cost(send, job.layout.mesh().real_axes({"pp"})),
          matmul_weights(job, modules)};
}

bool compares_splits(const Job& job) {
  return job.layout.split_rule == SplitRule::balanced && job.layout.chunk_layers.empty() &&
         !balances_weights(job);
}

void place_layers(const Job& job, const PipelineCosts& costs, TrainingStep& step) {
  step.shares_tied_weight = ends_share_a_stage(job.layout);
  step.chunk_layers = split_into_chunks(job, costs);
  check_split(job, step.chunk_layers);
  place_modules(job, step);
}

Schedule plan_schedule(const Job& job, const TrainingStep& step, const PipelineCosts& costs) {
  const Layout& layout = job.layout;
  if (layout.schedule == ScheduleKind::custom) return layout.custom_schedule;
  PipelineShape shape{layout.pp, job.micro_batches(), layout.virtual_stages};
  if (is_zero_bubble(layout.schedule)) {
    shape.costs.resize(layout.chunks());
    for (int position = 0; position < length(step.module_of); ++position) {
      const int chunk = step.chunk_of[position];
      const ModuleCosts& modules =
          costs.by_stage.empty() ? costs.modules : costs.by_stage[stage_of_chunk(layout, chunk)];
      shape.costs[chunk] += modules.at(step.module_of[position]);
    }
    shape.transfer = costs.transfer;
  }
  return make_schedule(layout.schedule, shape);
}

int TrainingStep::layers_on(int stage) const {
  return static_cast<int>(std::ranges::count_if(stage_positions[stage], [&](int position) {
    return module_of[position] != embedding_module && !is_head(module_of[position]);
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
  step.publishes_first = blocks.publishes_first();
  const bool needs_costs =
      job.layout.split_rule == SplitRule::balanced || is_zero_bubble(job.layout.schedule);
  PipelineCosts costs;
  if (needs_costs) {
    costs = pipeline_costs(job, *step.modules, blocks, planning.task, planning.launch);
    for (const TaskCost& cost : planning.by_stage)
      costs.by_stage.push_back(blocks.module_costs(cost, planning.launch));
  }
  place_layers(job, costs, step);
  if (compares_splits(job)) step.rival_splits = rivals_of_split(step.chunk_layers, job, costs);
  step.schedule = plan_schedule(job, step, costs);
  check_schedule(step.schedule);
  if (job.training.forward_only) {
    for (std::vector<Action>& order : step.schedule.stages)
      std::erase_if(order,
                    [](const Action& action) { return action.kind != Action::Kind::forward; });
  }

  step.stage_positions.resize(job.layout.pp);
  for (int position = 0; position < length(step.chunk_of); ++position) {
    const int stage = step.schedule.stage_of_chunk[step.chunk_of[position]];
    step.stage_positions[stage].push_back(position);
    if (step.schedule.mirrored) step.stage_positions[job.layout.pp - 1 - stage].push_back(position);
  }
  check_placement(job, step);
  step.program = assemble(job, step, blocks);
  return step;
}

}  // namespace stepcast
