#include "scenario/simulate.h"

#include <algorithm>
#include <utility>

#include "collectives/routing.h"
#include "scenario/lowering_cache.h"
#include "scenario/packing.h"
#include "scenario/planned_network.h"

namespace stepcast {
namespace {

/// Sums whole picoseconds, so that a mean is the same however the ranks were folded.
class UsageSum {
 public:
  void add(const RankOutcome& rank, int count) {
    compute_ += Int128{rank.times.compute.count()} * count;
    exposed_comm_ += Int128{rank.times.exposed_comm.count()} * count;
    bubble_ += Int128{rank.times.bubble.count()} * count;
    launch_gap_ += Int128{rank.times.launch_gap.count()} * count;
    if (ranks_ == 0 || rank.peak.use.total() > peak_.use.total()) peak_ = rank.peak;
    ranks_ += count;
  }

  [[nodiscard]] Usage result(const BlockSizes& sizes, const MemoryOverheads& overheads) const {
    const auto mean = [&](Int128 sum) {
      return static_cast<double>(sum) / ranks_ / picoseconds_per_second;
    };
    const Bytes reserved = reserved_memory(peak_.use.total(), sizes, overheads);
    return {{mean(compute_), mean(exposed_comm_), mean(bubble_), mean(launch_gap_)},
            {peak_, reserved, reserved + overheads.runtime}};
  }

 private:
  Int128 compute_ = 0;
  Int128 exposed_comm_ = 0;
  Int128 bubble_ = 0;
  Int128 launch_gap_ = 0;
  int ranks_ = 0;
  MemoryAt peak_;
};

FlopRate dense_16_bit_peak(const Device& device, DataType precision) {
  for (const DataType type :
       {precision == DataType::fp16 ? precision : DataType::bf16, DataType::fp16}) {
    if (device.peak.contains(type)) return device.peak.at(type);
  }
  return device.peak.at(DataType::fp32);
}

/// Where the stages' devices differ, the fullest stage is the one that fills the largest fraction
/// of its own device, and MFU is against the mean peak.
void rate_mixed_devices(const Scenario& scenario, Prediction& prediction) {
  const auto peak = [&](int stage) {
    return dense_16_bit_peak(scenario.device_of(stage), scenario.job.training.precision).per_second;
  };
  const auto filled = [&](int stage) {
    return in_gib(prediction.stages[stage].memory.total) / in_gib(scenario.device_of(stage).memory);
  };
  double peaks = 0;
  for (int stage = 0; stage < length(prediction.stages); ++stage) {
    peaks += peak(stage);
    if (filled(stage) > filled(prediction.fullest_stage)) prediction.fullest_stage = stage;
  }
  prediction.overall.memory = prediction.stages[prediction.fullest_stage].memory;
  prediction.fits = filled(prediction.fullest_stage) <= 1;
  prediction.mfu *= peak(0) * length(prediction.stages) / peaks;
  prediction.mfu_peak = {peaks / length(prediction.stages)};
}

bool leaves_margin(const Prediction& prediction, const Scenario& scenario) {
  const Bytes capacity = scenario.device_of(prediction.fullest_stage).memory;
  return prediction.overall.memory.total <= capacity.scaled(1 - scenario.memory_margin);
}

/// Times the program on each drawn step, and returns the one nearest to the mean. A search's bounds
/// hold for the `even` step, on mean documents, so no faster one is returned.
std::optional<DeviceVariation> sample_documents(const Scenario& scenario, const Prediction& even,
                                                CollectiveLibrary& library, bool fold,
                                                std::vector<double>& seconds) {
  const auto count =
      static_cast<int>(parse_count(scenario.settings.text_or_default("simulation.document_steps")));
  const std::vector<DeviceVariation> steps = draw_documents(scenario, count);
  for (const DeviceVariation& step : steps) {
    seconds.push_back(in_seconds(run_program(even.step.program, scenario.device, scenario.runtime,
                                             library, {.fold = fold}, step)
                                     .step_time));
  }
  const double average = mean(seconds);
  std::optional<DeviceVariation> nearest;
  double distance = std::abs(even.step_seconds - average);
  for (int index = 0; index < count; ++index) {
    if (seconds[index] < even.step_seconds || std::abs(seconds[index] - average) >= distance)
      continue;
    nearest = steps[index];
    distance = std::abs(seconds[index] - average);
  }
  std::ranges::sort(seconds);
  return nearest;
}

}  // namespace

void sum_usage(const std::vector<BlockSizes>& sizes, const MemoryOverheads& overheads,
               Prediction& prediction) {
  const Outcome& outcome = prediction.outcome;
  UsageSum overall;
  std::vector<UsageSum> stages(sizes.size());
  for (int index = 0; index < length(outcome.classes); ++index) {
    const Folding::RankClass& ranks = outcome.folding.rank_classes()[index];
    const int stage = prediction.step.program.stage_of(ranks.first);
    overall.add(outcome.classes[index], ranks.size);
    stages[stage].add(outcome.classes[index], ranks.size);
    UsageSum alone;
    alone.add(outcome.classes[index], 1);
    prediction.classes.push_back(alone.result(sizes[stage], overheads));
  }
  for (int stage = 0; stage < length(stages); ++stage)
    prediction.stages.push_back(stages[stage].result(sizes[stage], overheads));
  const auto fullest = std::ranges::max_element(
      prediction.stages, {}, [](const Usage& stage) { return stage.memory.total; });
  prediction.fullest_stage = static_cast<int>(fullest - prediction.stages.begin());
  prediction.overall = {overall.result({}, {}).times, fullest->memory};
}

void rate_step(const Device& device, DataType precision, double tokens, Prediction& prediction) {
  prediction.fits = prediction.overall.memory.total <= device.memory;
  prediction.step_seconds = in_seconds(prediction.outcome.step_time);
  if (prediction.step_seconds == 0) {
    throw InputError("the whole step takes less than a picosecond. Check the device's rates.");
  }
  prediction.tokens_per_second = tokens / prediction.step_seconds;
  prediction.mfu_peak = dense_16_bit_peak(device, precision);
  prediction.mfu = prediction.totals.step_flops.count / prediction.step_seconds /
                   (prediction.mfu_peak.per_second * prediction.step.program.mesh.ranks());
}

TaskCost task_cost(const Device& device, const Mesh& mesh, CollectiveLibrary& library) {
  return [&](const Task& task, const AxisList& span) {
    const auto* call = std::get_if<Communication>(&task.work);
    if (call == nullptr) return kernel_time(std::get<Kernel>(task.work), device);
    std::vector<Rank> members = mesh.group(0, span);
    std::ranges::sort(members);
    if (call->kind == CollectiveKind::send) members.resize(std::min(length(members), 2));
    const PlacedGroup group = place_group(members, library.topology());
    const Plan& plan = *library.choose(call->kind, group.shape, call->bytes, call->dispatch).plan;
    return routed_time(plan, group, library.topology(), call->bytes);
  };
}

bool improves_on(const Prediction& candidate, const Prediction& other, const Scenario& scenario) {
  return candidate.step_seconds < other.step_seconds && (candidate.fits || !other.fits) &&
         (leaves_margin(candidate, scenario) || !leaves_margin(other, scenario));
}

void try_tighter_schedules(ScheduleKind kind, const Scenario& scenario,
                           const std::function<Prediction(ScheduleKind)>& predict,
                           Prediction& best) {
  for (const ScheduleKind tighter : tighter_schedules(kind)) {
    // A search prunes by the memory of the planned order, so that order itself has to fit.
    if (!leaves_margin(best, scenario)) return;
    if (Prediction other = predict(tighter); improves_on(other, best, scenario))
      best = std::move(other);
  }
}

PlanningCosts planning_costs(const Scenario& scenario, const Mesh& mesh,
                             CollectiveLibrary& library) {
  PlanningCosts costs;
  costs.task = task_cost(scenario.device, mesh, library);
  costs.overheads = scenario.runtime.overheads();
  for (const Device& device : scenario.uneven.stage_devices)
    costs.by_stage.push_back(task_cost(device, mesh, library));
  return costs;
}

Prediction simulate(const Scenario& scenario, const EngineOptions& options, LoweringCache* cache,
                    SplitChoice splits) {
  const Mesh mesh = scenario.job.layout.mesh();
  const auto network = cache != nullptr ? recent_network(scenario.interconnect)
                                        : std::make_shared<PlannedNetwork>(scenario.interconnect);
  CollectiveLibrary& library = network->library;
  const PlanningCosts costs = planning_costs(scenario, mesh, library);
  const LoweringCache::Entry lowered =
      cache != nullptr ? cache->of(scenario.job) : LoweringCache().of(scenario.job);

  const auto run = [&](TrainingStep step, const DeviceVariation& variation,
                       const EngineOptions& how) {
    const Job& job = scenario.job;
    Prediction prediction{.step = std::move(step), .totals = lowered.totals};
    prediction.outcome = run_program(prediction.step.program, scenario.device, scenario.runtime,
                                     library, how, variation);
    sum_usage(block_sizes(job, prediction.step), scenario.memory_overheads, prediction);
    rate_step(scenario.device, job.training.precision, job.step_tokens(), prediction);
    if (!costs.by_stage.empty()) rate_mixed_devices(scenario, prediction);
    return prediction;
  };
  const auto predict = [&](const Job& job) {
    return run(build_training_step(job, costs, lowered.lowering), scenario.uneven, options);
  };
  Prediction best = predict(scenario.job);
  std::vector<std::vector<int>> others = std::exchange(best.step.other_splits, {});
  for (int index = 0; splits == SplitChoice::best && index < length(others); ++index) {
    Job job = scenario.job;
    job.layout.chunk_layers = std::move(others[index]);
    if (Prediction other = predict(job); improves_on(other, best, scenario))
      best = std::move(other);
  }
  const auto on_the_best_split = [&](ScheduleKind schedule) {
    Job job = scenario.job;
    job.layout.schedule = schedule;
    job.layout.chunk_layers = best.step.chunk_layers;
    return predict(job);
  };
  try_tighter_schedules(scenario.job.layout.schedule, scenario, on_the_best_split, best);

  if (scenario.job.training.documents.varies() && scenario.uneven.document_lengths.empty()) {
    std::vector<double> seconds;
    const std::optional<DeviceVariation> typical =
        sample_documents(scenario, best, library, options.fold, seconds);
    if (typical) best = run(std::move(best.step), *typical, options);
    best.sampled_seconds = std::move(seconds);
  }
  if (splits == SplitChoice::planned) best.step.other_splits = std::move(others);
  best.warnings = scenario.warnings;
  if (scenario.job.layout.traits().zero_bubble && mesh.size(mesh.axis("pp")) > 1 &&
      !best.step.schedule.splits_backward()) {
    best.warnings.emplace_back(
        "within the schedule's memory budget, postponing weight gradients gains nothing here, so "
        "every backward pass runs whole, as in 1F1B.");
  }
  return best;
}

}  // namespace stepcast
