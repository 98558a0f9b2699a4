#pragma once

// Automatic sharding. Each mesh's integer program proposes plans, and the engine ranks them.

#include "scenario/simulate.h"

namespace stepcast::sharding {

struct ShardOptions {
  /// For the solver, which goes on past it only until it has a plan that fits.
  std::optional<double> time_limit_seconds;
  /// Threads. 0: one for each core. Without a time limit, the result is the same for any number.
  int jobs = 0;
  /// Whether the best hand-written layout, as a plan, competes with the solver's.
  bool tries_hand_written = true;
  /// Receives the number of meshes that are done, and the total.
  std::function<void(int, int)> progress;
};

/// The outcome of simulating a layout or a plan.
struct Simulated {
  Scenario scenario;
  Duration time;
  Bytes peak;
  int fullest_stage = 0;
  /// With `training.memory_margin` left free.
  bool fits = false;
  /// The share of the step that devices spend waiting for their hosts.
  double host_share = 0;
};

class MeshProblem;

struct MeshResult {
  /// The mesh's scenario, with an empty plan.
  Scenario draft;
  std::optional<Simulated> hand_written;
  /// Absent if it was not solved, or if its plans are far slower than another mesh's.
  std::optional<Simulated> planned;
  bool is_solved = false;
  /// In the integer program's own measure: its best plan that fits, and a bound on all its plans.
  std::optional<double> objective;
  double bound = 0;
  /// Kept only between two solves.
  std::shared_ptr<MeshProblem> problem;
};

struct ShardResult {
  /// The best first: the fastest plan that fits or, if none does, the smallest.
  std::vector<MeshResult> meshes;
  /// The same among the hand-written layouts.
  std::optional<Simulated> baseline;
  /// The best plan is a copy of it.
  bool is_hand_written = false;
  /// The share of the best objective that a plan which was not ruled out could still save.
  double gap = 0;
  bool timed_out = false;
  /// Wall-clock time, without the hand-written layouts.
  double solver_seconds = 0;

  [[nodiscard]] const Simulated& best() const { return *meshes.front().planned; }
};

/// Throws an InputError if no mesh is legal.
ShardResult find_plan(const Settings& given, const ShardOptions& options);

}  // namespace stepcast::sharding
