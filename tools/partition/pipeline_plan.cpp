#include "tools/partition/pipeline_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/quantity.h"
#include "tools/partition/profile/config_model.h"
#include "workload/program/pipeline_plan.h"

namespace stepcast {
namespace {

/// Parmesan's `num_chunks`.
constexpr int default_micro_batches = 4;

int count_micro_batches(const PartitionProblem& problem, int stages, int replicas) {
  if (problem.model) {
    const auto all = static_cast<int>(problem.batches);
    if (all % replicas == 0) return all / replicas;
    throw InputError(
        fmt::format("{} replicas don't divide the {} of a step. Change --replicas or "
                    "training.global_batch.",
                    replicas, counted(all, "micro-batch", "micro-batches")));
  }
  const ScheduleTraits& traits = traits_of(problem.schedule);
  if (problem.micro_batches) return *problem.micro_batches;
  if (traits.from_file) return problem.custom_schedule.micro_batches;
  if (traits.interleaves) return static_cast<int>(round_up(default_micro_batches, stages));
  return std::max(default_micro_batches, traits.pairs_passes ? 2 * stages : 0);
}

/// The config's model, lowered for where the plan puts the two users of a tied weight.
const LoweredModel& lowered_model(const PartitionProblem& problem, const PipelinePlan& plan) {
  Layout layout = problem.layout(plan.size.stages, plan.size.replicas);
  const LoweredModel& at_ends = problem.model->lowered(layout);
  if (at_ends.tied_users().empty()) return at_ends;
  const int first = layout.stage_of_chunk(plan.chunk_of[at_ends.tied_users().front()]);
  const int second = layout.stage_of_chunk(plan.chunk_of[at_ends.tied_users().back()]);
  layout.tied_users_share_a_stage =
      first == second || (layout.traits().bidirectional && first + second == layout.pp - 1);
  return problem.model->lowered(layout);
}

/// A plan on the cluster.
class PlanSimulator {
 public:
  PlanSimulator(const PartitionProblem& problem, const PipelinePlan& plan)
      : problem_(problem),
        plan_(plan),
        model_(problem.model ? &lowered_model(problem, plan) : nullptr),
        device_(model_ != nullptr ? model_->device() : Device()),
        fabric_(placed_fabric()),
        topology_(fabric_),
        library_(topology_, problem.interconnect.collectives) {}

  partition::Traffic traffic() {
    Program program = build(problem_.schedule).program;
    merge_kernels(program, device_);
    partition::Traffic traffic = partition::traffic_of(program, device_);
    traffic.mesh = Mesh({{"dp", plan_.size.replicas}, {"pp", plan_.size.stages}});
    return traffic;
  }

  Prediction predict(ScheduleKind schedule, bool by_operator, const EngineOptions& options) {
    Prediction prediction{.step = build(schedule)};
    Program& program = prediction.step.program;
    const std::vector<BlockSizes> sizes = model_ != nullptr
                                              ? block_sizes(model_->job(), prediction.step)
                                              : std::vector<BlockSizes>(plan_.size.stages);
    if (!by_operator) merge_kernels(program, device_);
    const DeviceVariation uneven{
        .slowness = slowness_of_ranks(problem_.interconnect.faults, fabric_, plan_.size.ranks())};
    prediction.outcome = run_program(program, device_, problem_.runtime, library_, options, uneven);
    sum_usage(sizes, problem_.memory_overheads, prediction);
    prediction.fits = prediction.overall.memory.total <= problem_.memory;
    prediction.step_seconds = in_seconds(prediction.outcome.step_time);
    return prediction;
  }

 private:
  [[nodiscard]] Fabric placed_fabric() const {
    Fabric fabric = problem_.interconnect.fabric;
    // Without a placement, the engine can fold ranks by symmetry.
    if (!std::ranges::is_sorted(plan_.devices) || plan_.devices.back() >= plan_.size.ranks())
      fabric.placement = plan_.devices;
    return fabric;
  }

  TrainingStep build(ScheduleKind schedule) {
    return model_ != nullptr ? build_model_step(schedule) : build_profile_step();
  }

  /// Only an order that is planned from costs needs them.
  PipelineCosts costs_for(const Job& job, const BlockLibrary& blocks) {
    if (job.layout.traits().memory_budget == 0) return {};
    const Mesh mesh = job.layout.mesh();
    return schedule_costs(job, blocks, task_cost(device_, mesh, library_),
                          problem_.runtime.overheads());
  }

  TrainingStep build_model_step(ScheduleKind schedule) {
    Job job = model_->job();
    job.layout.schedule = schedule;
    ChunkGraph chunks{chunk_edges(model_->graph(), plan_.chunk_of, 1)};
    TrainingStep step;
    BlockLibrary blocks = model_->place(job, plan_.chunk_of, chunks, step);
    step.schedule = plan_schedule(job, step, costs_for(job, blocks));
    assemble(job, chunks, blocks, step);
    return step;
  }

  TrainingStep build_profile_step() {
    const OperatorGraph& graph = problem_.profile.graph;
    const PipelineSize& size = plan_.size;
    Job job{.layout = problem_.layout(size.stages, size.replicas)};
    job.training.forward_only = !graph.trains;
    job.framework.pp_overlap = problem_.overlaps;
    const ProfileRun run{size.share(problem_), problem_.recomputes_chunks()};
    const ChunkGraph chunks{chunk_edges(graph, plan_.chunk_of, run.share), true};
    TrainingStep step;
    BlockLibrary blocks = lower_profile(job, graph, plan_.chunk_of, run, chunks.edges, step);
    PipelineCosts costs = costs_for(job, blocks);
    // A profile's messages differ from stage to stage, so its order is planned from compute alone.
    costs.transfer = {};
    step.schedule = plan_schedule(job.layout, size.micro_batches, step, costs);
    // Its passes have no collectives to hide, so pairing two would only make each wait longer.
    for (std::vector<Action>& order : step.schedule.stages) {
      for (Action& action : order) action.paired = false;
    }
    assemble(job, chunks, blocks, step);
    return step;
  }

  const PartitionProblem& problem_;
  const PipelinePlan& plan_;
  /// Null for a profiled graph.
  const LoweredModel* model_;
  Device device_;
  Fabric fabric_;
  Topology topology_;
  CollectiveLibrary library_;
};

}  // namespace

PipelineSize pipeline_size(const PartitionProblem& problem, int stages, int replicas) {
  if (std::int64_t{stages} * replicas > problem.devices) {
    throw InputError(fmt::format(
        "{} of {} need {} devices, but the cluster has {}. Lower either, or give a larger cluster.",
        counted(stages, "stage", "stages"), counted(replicas, "replica", "replicas"),
        with_commas(std::int64_t{stages} * replicas), with_commas(problem.devices)));
  }
  const ScheduleTraits& traits = traits_of(problem.schedule);
  if (traits.bidirectional && stages % 2 != 0) {
    throw InputError(fmt::format("{} needs an even pp, not {}. Change --stages.",
                                 name_of(problem.schedule), counted(stages, "stage", "stages")));
  }
  const int count = count_micro_batches(problem, stages, replicas);
  if (problem.model) problem.model->job(problem.layout(stages, replicas));
  const Schedule& custom = problem.custom_schedule;
  std::string need = unmet_need(problem.schedule, {stages, count, problem.chunks_per_stage});
  if (traits.from_file && (length(custom.stages) != stages || custom.micro_batches != count))
    need = fmt::format("{}, and pp {}", custom.micro_batches, custom.stages.size());
  if (std::int64_t{count} * stages * problem.chunks_per_stage > max_chunk_passes)
    need = fmt::format("at most {} on all chunks together", with_commas(max_chunk_passes));
  if (need.empty()) return {stages, replicas, count};
  throw InputError(fmt::format("there are {} on each replica, but {} on {} (pp) needs {}.",
                               counted(count, "micro-batch", "micro-batches"),
                               name_of(problem.schedule), counted(stages, "stage", "stages"),
                               need));
}

const OperatorGraph& graph_for(const PartitionProblem& problem, const PipelineSize& size) {
  if (!problem.model) return problem.profile.graph;
  return problem.model->lowered(problem.layout(size.stages, size.replicas)).graph();
}

std::vector<int> micro_batches_held(const PartitionProblem& problem, const PipelineSize& size) {
  const int chunks = size.stages * problem.chunks_per_stage;
  if (!problem.profile.graph.trains) return std::vector(chunks, 1);
  if (traits_of(problem.schedule).from_file)
    return problem.custom_schedule.micro_batches_in_flight();
  const ChunkCosts even{1_ms, 1_ms, 1_ms, 1_MB, 1_MB};
  return make_schedule(problem.schedule, {size.stages, size.micro_batches, problem.chunks_per_stage,
                                          std::vector(chunks, even)})
      .micro_batches_in_flight();
}

partition::Traffic plan_traffic(const PartitionProblem& problem, const PipelinePlan& plan) {
  return PlanSimulator(problem, plan).traffic();
}

Prediction simulate_plan(const PartitionProblem& problem, const PipelinePlan& plan,
                         bool by_operator, const EngineOptions& options) {
  PlanSimulator simulator(problem, plan);
  const auto predict = [&](ScheduleKind schedule) {
    return simulator.predict(schedule, by_operator, options);
  };
  Prediction best = predict(problem.schedule);
  if (problem.model)
    try_tighter_schedules(problem.schedule, problem.model->scenario(), predict, best);
  return best;
}

}  // namespace stepcast
