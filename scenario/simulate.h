#pragma once

#include "core/statistics.h"
#include "scenario/scenario.h"
#include "workload/layers/totals.h"
#include "workload/program/training_step.h"

namespace stepcast {

/// Means over some devices, in seconds.
struct MeanTimes {
  double compute = 0;
  double exposed_comm = 0;
  double bubble = 0;
  double launch_gap = 0;
};

struct PeakMemory {
  /// The live tensors at the peak, and its time.
  MemoryAt live;
  /// The live tensors and the allocator's slack.
  Bytes reserved;
  /// The reserved memory and the runtime's own. This is what has to fit.
  Bytes total;
};

/// The mean times of a set of devices, and the peak memory of the fullest.
struct Usage {
  MeanTimes times;
  PeakMemory memory;
};

/// One simulated step.
struct Prediction {
  TrainingStep step;
  Outcome outcome;
  ModelTotals totals;

  Usage overall;
  std::vector<Usage> stages;
  /// By rank class.
  std::vector<Usage> classes;
  int fullest_stage = 0;
  bool fits = false;
  /// The scenario's warnings, and those found while simulating it.
  std::vector<std::string> warnings;

  double step_seconds = 0;
  double tokens_per_second = 0;
  /// Against a device's dense 16-bit peak, whatever the recipe.
  double mfu = 0;
  FlopRate mfu_peak;

  /// From `add_stragglers`: what holds the step back.
  std::optional<int> slowest_device;
  std::string slowest_link;
  std::optional<double> healthy_step_seconds;
  /// The steps with drawn documents, or from `add_stragglers` with jitter too, ascending.
  std::vector<double> sampled_seconds;

  /// The mean step time of a long run.
  [[nodiscard]] double mean_step_seconds() const {
    return sampled_seconds.empty() ? step_seconds : mean(sampled_seconds);
  }
};

class LoweringCache;

/// Whether a `balanced` split has to beat its step's `other_splits` in simulation.
enum class SplitChoice : std::uint8_t { best, planned };

/// If documents vary and the scenario has not drawn them, this is the drawn step nearest the mean.
Prediction simulate(const Scenario& scenario, const EngineOptions& options = {},
                    LoweringCache* cache = nullptr, SplitChoice splits = SplitChoice::best);

/// Whether `candidate` is faster, and gives up neither a fit nor `training.memory_margin` for that.
bool improves_on(const Prediction& candidate, const Prediction& other, const Scenario& scenario);

/// Replaces `best`, which was predicted under `kind`, if one of its `tighter_schedules` improves on
/// it.
void try_tighter_schedules(ScheduleKind kind, const Scenario& scenario,
                           const std::function<Prediction(ScheduleKind)>& predict,
                           Prediction& best);

/// The costs from which stage splits and schedules are planned. They refer to their arguments.
TaskCost task_cost(const Device& device, const Mesh& mesh, CollectiveLibrary& library);
PlanningCosts planning_costs(const Scenario& scenario, const Mesh& mesh,
                             CollectiveLibrary& library);

/// Fills in the usage of its stages, classes and whole from its outcome. `sizes` is by stage.
void sum_usage(const std::vector<BlockSizes>& sizes, const MemoryOverheads& overheads,
               Prediction& prediction);
/// After `sum_usage`, fills in whether the step fits, its time and its throughput.
void rate_step(const Device& device, DataType precision, double tokens, Prediction& prediction);

}  // namespace stepcast
