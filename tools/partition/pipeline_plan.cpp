#include "tools/partition/pipeline_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/quantity.h"
#include "workload/pipeline/schedule_rules.h"

namespace stepcast {
namespace {

/// Parmesan's `num_chunks`.
constexpr int usual_micro_batches = 4;

int count_micro_batches(const PartitionProblem& problem, int stages, int replicas) {
  if (problem.has_whole_batches) {
    const auto all = static_cast<int>(problem.batches);
    if (all % replicas == 0) return all / replicas;
    throw InputError(
        fmt::format("{} replicas don't divide the {} of a step. Change --replicas or "
                    "training.global_batch.",
                    replicas, counted(all, "micro-batch", "micro-batches")));
  }
  if (problem.micro_batches) return *problem.micro_batches;
  if (problem.schedule == ScheduleKind::custom) return problem.custom_schedule.micro_batches;
  if (problem.schedule == ScheduleKind::interleaved)
    return static_cast<int>(round_up(usual_micro_batches, stages));
  return std::max(usual_micro_batches, problem.schedule >= ScheduleKind::dualpipe ? 2 * stages : 0);
}

Schedule schedule_for(const PartitionProblem& problem, const PipelineSize& size,
                      std::vector<ChunkCosts> costs) {
  const bool trains = problem.profile.graph.trains;
  Schedule schedule =
      problem.schedule == ScheduleKind::custom
          ? problem.custom_schedule
          : make_schedule(problem.schedule, {size.stages, size.micro_batches,
                                             problem.chunks_per_stage, std::move(costs)});
  for (std::vector<Action>& order : schedule.stages)
    std::erase_if(
        order, [&](const Action& each) { return !trains && each.kind != Action::Kind::forward; });
  return schedule;
}

}  // namespace

PipelineSize pipeline_size(const PartitionProblem& problem, int stages, int replicas) {
  if (std::int64_t{stages} * replicas > problem.devices) {
    throw InputError(fmt::format(
        "{} of {} need {} devices, but the cluster has {}. Lower either, or raise --devices.",
        counted(stages, "stage", "stages"), counted(replicas, "replica", "replicas"),
        with_commas(std::int64_t{stages} * replicas), with_commas(problem.devices)));
  }
  if (problem.schedule == ScheduleKind::dualpipe && stages % 2 != 0) {
    throw InputError(fmt::format("dualpipe needs an even pp, not {}. Change --stages.",
                                 counted(stages, "stage", "stages")));
  }
  const int count = count_micro_batches(problem, stages, replicas);
  const Schedule& custom = problem.custom_schedule;
  std::string need = unmet_need(problem.schedule, {stages, count, problem.chunks_per_stage});
  if (problem.schedule == ScheduleKind::custom &&
      (length(custom.stages) != stages || custom.micro_batches != count))
    need = fmt::format("{}, and pp {}", custom.micro_batches, custom.stages.size());
  if (std::int64_t{count} * stages * problem.chunks_per_stage > most_chunk_passes)
    need = fmt::format("at most {} on all chunks together", with_commas(most_chunk_passes));
  if (need.empty()) return {stages, replicas, count};
  throw InputError(fmt::format("there are {} on each replica, but {} on {} (pp) needs {}.",
                               counted(count, "micro-batch", "micro-batches"),
                               name_of(problem.schedule), counted(stages, "stage", "stages"),
                               need));
}

std::vector<int> micro_batches_held(const PartitionProblem& problem, const PipelineSize& size) {
  const int chunks = size.stages * problem.chunks_per_stage;
  const ChunkCosts even{1_ms, 1_ms, 1_ms, 1_MB, 1_MB};
  std::vector<int> most(chunks, 1);
  if (!problem.profile.graph.trains) return most;
  for (const std::vector<Action>& order :
       schedule_for(problem, size, std::vector(chunks, even)).stages) {
    std::map<int, int> held;
    for (const Action& action : order) {
      if (action.kind == Action::Kind::input_gradient) continue;
      held[action.chunk] += action.kind == Action::Kind::forward ? 1 : -1;
      most[action.chunk] = std::max(most[action.chunk], held[action.chunk]);
    }
  }
  return most;
}

TrainingStep lower_plan(const PartitionProblem& problem, const PipelinePlan& plan,
                        bool by_operator) {
  const OperatorGraph& graph = problem.profile.graph;
  const Staging staging{plan.chunk_of,      plan.size.replicas, plan.size.share(problem),
                        problem.recomputes, problem.overlaps,   by_operator};
  const bool has_no_barrier = is_zero_bubble(problem.schedule);
  const int chunks = plan.size.stages * problem.chunks_per_stage;
  TrainingStep step{.schedule = schedule_for(problem, plan.size,
                                             has_no_barrier ? chunk_costs(graph, staging, chunks)
                                                            : std::vector<ChunkCosts>())};
  step.program = staged_program(graph, staging, step.schedule,
                                has_no_barrier && graph.trains ? steps_to_settle : 1);
  return step;
}

Prediction simulate_plan(const PartitionProblem& problem, const PipelinePlan& plan,
                         bool by_operator, const EngineOptions& options) {
  Prediction prediction{.step = lower_plan(problem, plan, by_operator)};
  Fabric fabric = problem.interconnect.fabric;
  // Without a placement, the engine can fold by symmetry.
  if (!std::ranges::is_sorted(plan.devices) || plan.devices.back() >= plan.size.ranks())
    fabric.placement = plan.devices;
  const Topology topology(fabric);
  CollectiveLibrary library(topology, problem.interconnect.collectives);
  const Unevenness uneven{
      .slowness = slowness_of_ranks(problem.interconnect.faults, fabric, plan.size.ranks())};
  prediction.outcome =
      run_program(prediction.step.program, Device(), problem.runtime, library, options, uneven);
  sum_usage(std::vector<BlockSizes>(plan.size.stages), problem.memory_overheads, prediction);
  prediction.fits = prediction.overall.memory.total <= problem.memory;
  prediction.step_seconds = in_seconds(prediction.outcome.step_time);
  return prediction;
}

}  // namespace stepcast
