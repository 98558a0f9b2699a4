#include "workload/program/training_step.h"

#include <algorithm>
#include <numeric>

#include "workload/models/totals.h"
#include "workload/pipeline/stage_split.h"
#include "workload/program/assembly.h"
#include "workload/program/lowering.h"
#include "workload/program/module_stages.h"
#include "workload/program/pipeline_plan.h"

namespace stepcast {
namespace {

/// A layer that is `kept` is not recomputed.
ModuleKind variant_at(int position, bool kept, const Job& job) {
  if (job.model.sheets && job.conventions.reshards_on_arrival) {
    if (position == job.model.layers) return last_layer_module;
    if (position == 1) return first_layer_module;
  }
  const ModuleKind kind = module_at(position, job.model);
  return kept ? kept_variant(kind) : kind;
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
    if (chunk + 1 == length(step.chunk_layers)) add(false);
  }
}

/// Of each layer and the head: the weights that matmuls read.
std::vector<std::int64_t> matmul_weights(const Job& job, const Modules& modules) {
  std::array<std::int64_t, module_kinds.size()> by_module{};
  for (const ModuleKind kind : module_kinds) {
    const Graph& graph = modules[kind];
    for (const Op& op : graph.ops) {
      if (op.kind == OpKind::einsum && op.phase == Phase::weight_gradient)
        by_module.at(kind) += graph.local_elements(op.outputs.front());
    }
  }
  std::vector<std::int64_t> weights;
  for (int position = 1; position <= job.model.layers + 1; ++position)
    weights.push_back(by_module.at(module_at(position, job.model)));
  return weights;
}

/// Empty if the stages are alike.
std::vector<double> chunk_speeds(const Layout& layout, const PipelineCosts& costs) {
  std::vector<double> speeds;
  const std::vector<int>& custom = layout.custom_schedule.stage_of_chunk;
  for (int chunk = 0; chunk < layout.chunks() && !costs.speeds.empty(); ++chunk) {
    int stage = custom.empty() ? chunk % layout.pp : custom[chunk];
    if (turns_back(layout.schedule) && chunk >= layout.pp) stage = layout.pp - 1 - stage;
    speeds.push_back(costs.speeds[stage]);
    if (layout.schedule == ScheduleKind::dualpipe)
      speeds.back() = std::min(speeds.back(), costs.speeds[layout.pp - 1 - stage]);
  }
  return speeds;
}

/// Forward and backward of the embedding, each layer and the head.
std::vector<Duration> module_times(const Job& job,
                                   const decltype(PipelineCosts::modules)& modules) {
  std::vector<Duration> times;
  for (int position = 0; position < job.model.layers + 2; ++position) {
    const ChunkCosts& module = modules.at(module_at(position, job.model));
    times.push_back(module.forward + module.input_gradient + module.weight_gradient);
  }
  return times;
}

std::vector<int> split_into_chunks(const Job& job, const PipelineCosts& costs) {
  const Layout& layout = job.layout;
  if (!layout.chunk_layers.empty()) return layout.chunk_layers;
  if (layout.split_rule == SplitRule::balanced && job.framework.balance == Balance::weights &&
      job.model.layers >= layout.chunks() && costs.speeds.empty()) {
    return split_by_weights(layout.chunks(), costs.matmul_weights);
  }
  return split_layers(layout.split_rule, layout.chunks(), module_times(job, costs.modules),
                      chunk_speeds(layout, costs));
}

}  // namespace

PipelineCosts pipeline_costs(const Job& job, const Modules& modules, const BlockLibrary& blocks,
                             const TaskCost& cost) {
  const Task send{.work = Communication{CollectiveKind::send, blocks.message_size()}};
  return {blocks.module_costs(cost), cost(send, job.layout.mesh().real_axes({"pp"})),
          matmul_weights(job, modules)};
}

void place_layers(const Job& job, const PipelineCosts& costs, TrainingStep& step) {
  step.shares_tied_weight = ends_share_a_stage(job.layout);
  step.chunk_layers = split_into_chunks(job, costs);
  place_modules(job, step);
}

Schedule plan_schedule(const Job& job, const TrainingStep& step, const PipelineCosts& costs) {
  const Layout& layout = job.layout;
  if (layout.schedule == ScheduleKind::custom) return layout.custom_schedule;
  PipelineShape shape{layout.pp, job.micro_batches(), layout.virtual_stages};
  if (is_zero_bubble(layout.schedule)) {
    shape.costs.resize(layout.chunks());
    for (int position = 0; position < length(step.module_of); ++position) {
      const ChunkCosts& module = costs.modules.at(step.module_of[position]);
      ChunkCosts& chunk = shape.costs[step.chunk_of[position]];
      chunk.forward += module.forward;
      chunk.input_gradient += module.input_gradient;
      chunk.weight_gradient += module.weight_gradient;
      chunk.held_after_forward += module.held_after_forward;
      chunk.held_after_input_gradient += module.held_after_input_gradient;
    }
    const std::vector<double> speeds = chunk_speeds(layout, costs);
    for (int chunk = 0; chunk < length(speeds); ++chunk) {
      ChunkCosts& own = shape.costs[chunk];
      for (Duration* time : {&own.forward, &own.input_gradient, &own.weight_gradient})
        *time = time->scaled(1 / speeds[chunk]);
    }
    shape.transfer = costs.transfer;
  }
  return make_schedule(layout.schedule, shape);
}

int TrainingStep::layers_on(int stage) const {
  return static_cast<int>(std::ranges::count_if(stage_positions[stage], [&](int position) {
    return module_of[position] != embedding_module && module_of[position] != head_module;
  }));
}

std::int64_t TrainingStep::parameters_on(int stage) const {
  std::int64_t sum = 0;
  for (const int position : stage_positions[stage]) {
    sum = checked_add(sum, stored_parameters(graph_at(position), stores_tied_weight(position)));
  }
  return sum;
}

TrainingStep build_training_step(const Job& job, const TaskCost& cost,
                                 const std::vector<TaskCost>& stage_costs,
                                 std::shared_ptr<const Lowering> lowering) {
  if (!lowering) lowering = std::make_shared<const Lowering>(job);
  TrainingStep step{.modules = {lowering, &lowering->modules()}};
  BlockLibrary blocks = lowering->blocks_for(job);
  step.publishes_first = blocks.publishes_first();
  const bool needs_costs =
      job.layout.split_rule == SplitRule::balanced || is_zero_bubble(job.layout.schedule);
  PipelineCosts costs =
      needs_costs ? pipeline_costs(job, *step.modules, blocks, cost) : PipelineCosts();
  const auto whole_model = [&](const auto& modules) {
    const std::vector<Duration> times = module_times(job, modules);
    return in_seconds(std::accumulate(times.begin(), times.end(), Duration(1)));
  };
  for (int stage = 0; needs_costs && stage < length(stage_costs); ++stage)
    costs.speeds.push_back(whole_model(costs.modules) /
                           whole_model(blocks.module_costs(stage_costs[stage])));
  place_layers(job, costs, step);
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
  step.program = assemble(job, step, blocks);
  return step;
}

}  // namespace stepcast
