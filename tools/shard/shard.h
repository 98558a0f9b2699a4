#pragma once

// Automatic sharding. Each mesh's integer program proposes plans, and the engine ranks them.

#include "scenario/simulate.h"

namespace stepcast::sharding {

struct ShardOptions {
  /// The solver runs past this limit only until it has a plan that fits.
  std::optional<double> time_limit_seconds;
  /// The number of threads, or 0 for one a core. Without a time limit, any gives the same result.
  int jobs = 0;
  /// Whether the best hand-written layout, as a plan, competes with the solver's.
  bool tries_hand_written = true;
  /// Receives the number of meshes that are done, and the total.
  std::function<void(int, int)> progress;
};

/// The outcome of simulating a layout or a plan.
struct SimulationSummary {
  Scenario scenario;
  Duration time;
  Bytes peak;
  int fullest_stage = 0;
  /// Whether it leaves `training.memory_margin` free.
  bool fits = false;
  /// The share of the step that devices spend waiting for their hosts.
  double host_share = 0;
};

class MeshProblem;

struct MeshResult {
  /// The mesh's scenario, with an empty plan.
  Scenario draft;
  std::optional<SimulationSummary> hand_written;
  /// Absent if it was not solved, or if its plans are far slower than another mesh's.
  std::optional<SimulationSummary> planned;
  bool is_solved = false;
  /// The integer program's objective for its best plan that fits, and a lower bound for all plans.
  std::optional<double> objective;
  double bound = 0;
  /// Held only while the mesh may be solved again.
  std::shared_ptr<MeshProblem> problem;
};

struct ShardResult {
  /// The best first: the fastest plan that fits or, if none does, the smallest.
  std::vector<MeshResult> meshes;
  /// The best of the hand-written layouts, ranked in the same way.
  std::optional<SimulationSummary> baseline;
  /// Whether the best plan is a copy of the baseline.
  bool is_hand_written = false;
  /// The share of the best objective that a plan which was not ruled out could still save.
  double gap = 0;
  bool timed_out = false;
  /// Wall-clock time, without the hand-written layouts.
  double solver_seconds = 0;

  [[nodiscard]] const SimulationSummary& best() const { return *meshes.front().planned; }
};

/// Throws an InputError if no mesh is legal.
ShardResult find_plan(const Settings& given, const ShardOptions& options);

}  // namespace stepcast::sharding
