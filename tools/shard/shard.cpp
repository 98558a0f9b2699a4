#include "tools/shard/shard.h"

#include <algorithm>
#include <mutex>
#include <span>
#include <utility>

#include "core/parallel.h"
#include "scenario/config/read_plan.h"
#include "scenario/stragglers.h"
#include "tools/shard/mesh_program.h"
#include "workload/plan/apply.h"
#include "workload/program/module_stages.h"

namespace stepcast::sharding {
namespace {

using Clock = std::chrono::steady_clock;

// None of these is a cost. They choose which plans the engine gets to judge.
/// Memory only settles ties, except in the search for the smallest plan.
constexpr double tie = 1e-3;
constexpr Guess first_guess{.unhidden = 0.5, .host = 0.1, .memory = tie};
constexpr std::array overlap_guesses{Guess{1, 0, tie}, Guess{0.1, 0, tie}};
/// For a plan that waits for the host for at least this share of its step.
constexpr double host_bound_share = 0.02;
constexpr std::array host_guesses{Guess{0.5, 0.5, tie}, Guess{0.5, 0.95, tie}};
constexpr Guess smallest_plan{.memory = 100};
/// Plans this many times slower than the best so far are not looked for.
constexpr double hopeless = 1.25;
constexpr int meshes_with_further_guesses = 6;
constexpr int meshes_in_an_early_round = 2;
constexpr int most_tightenings = 6;
/// Under a memory limit, most of CBC's time goes into proving the last of the cost.
constexpr double first_gap = 0.002;
constexpr double further_gap = 0.03;

class MeshSolver {
 public:
  MeshSolver(MeshResult& mesh, const Deadline& deadline)
      : mesh_(mesh),
        deadline_(deadline),
        program_(mesh.program ? mesh.program : std::make_shared<MeshProgram>(mesh.draft)) {}

  /// Leaves the program with the mesh, for a later solver.
  void keep_program() { mesh_.program = program_; }

  /// The program knows only what lasts the step and what backward saves. So where the engine finds
  /// a plan too large, the program's limit is lowered below that plan, and it is solved again.
  void solve(const Guess& guess, double cutoff, std::optional<Duration> time_to_beat) {
    ChoiceProblem problem = program_->problem(guess);
    const MemoryOverheads& overheads = mesh_.draft.memory_overheads;
    const Bytes usable = usable_memory(mesh_.draft);
    const auto live = [&](Bytes total) {
      return static_cast<double>(total.count()) / (1 + overheads.allocator_slack);
    };
    problem.limits.fill(live(usable - overheads.runtime));
    const bool is_first = !std::exchange(mesh_.is_solved, true);
    for (int round = 0; round <= most_tightenings; ++round) {
      const Choices choices =
          choose(problem, cutoff, deadline_, is_first ? first_gap : further_gap);
      if (is_first) mesh_.bound = std::max(mesh_.bound, choices.bound);
      if (choices.best.empty()) return;
      const Burden total = problem.total(choices.best);
      const Simulated& result = judge(choices.best);
      if (result.fits && is_first) mesh_.objective = total.time;
      if (result.fits || has_passed(deadline_)) return;
      if (time_to_beat && result.time > *time_to_beat) {
        // Smaller plans are slower still, so this mesh leaves no gap.
        if (is_first) mesh_.bound = unbounded;
        return;
      }
      const int stage = result.fullest_stage + 1 == mesh_.draft.job.layout.pp ? 1 : 0;
      // Half of the excess, since what the program doesn't count tends to shrink too.
      const double step = round + 1 < most_tightenings ? 0.5 : 1;
      problem.limits.at(stage) = total.memory.at(stage) - step * live(result.peak - usable);
    }
  }

  void find_smallest() {
    const Choices choices = choose(program_->problem(smallest_plan));
    if (!choices.best.empty()) judge(choices.best);
  }

 private:
  const Simulated& judge(const std::vector<int>& choices) {
    const auto [entry, is_new] = judged_.try_emplace(choices);
    if (!is_new) return entry->second;
    Scenario scenario = mesh_.draft;
    use_plan(std::make_shared<const ShardingPlan>(program_->plan(choices)), scenario);
    entry->second = simulate_briefly(std::move(scenario));
    keep_better(mesh_.planned, entry->second);
    return entry->second;
  }

  MeshResult& mesh_;
  Deadline deadline_;
  std::shared_ptr<MeshProgram> program_;
  std::map<std::vector<int>, Simulated> judged_;
};

/// What is known to be possible on the mesh.
const std::optional<Simulated>& best_of(const MeshResult& mesh) {
  return rank_of(mesh.hand_written) < rank_of(mesh.planned) ? mesh.hand_written : mesh.planned;
}

/// No step is shorter than the model's FLOPs at the devices' peak.
double least_objective(const Scenario& scenario) {
  double peak = 0;
  for (const auto& entry : scenario.device.peak) peak = std::max(peak, entry.second.per_second);
  const Training& training = scenario.job.training;
  if (!training.fp8) peak = scenario.device.peak.at(training.precision).per_second;
  return (1 - first_guess.host) * count_totals(scenario.job).step_flops.count / peak /
         scenario.job.layout.mesh().ranks();
}

class Planner {
 public:
  Planner(const Settings& given, const ShardOptions& options) : given_(given), options_(options) {}

  ShardResult run() && {
    list_meshes();
    const Clock::time_point start = Clock::now();
    if (options_.time_limit_seconds) {
      deadline_ = start + std::chrono::duration_cast<Clock::duration>(
                              std::chrono::duration<double>(*options_.time_limit_seconds));
    }
    solve_all();
    if (!best_time()) {
      for_each_mesh(meshes(), [&](MeshResult& mesh) { MeshSolver(mesh, {}).find_smallest(); });
    }
    try_further_guesses();
    for (MeshResult& mesh : meshes()) mesh.program.reset();
    sort_by(&MeshResult::planned);
    if (options_.tries_hand_written) try_baseline();
    note_gap();
    result_.solver_seconds = std::chrono::duration<double>(Clock::now() - start).count();
    return std::move(result_);
  }

 private:
  std::span<MeshResult> meshes() { return result_.meshes; }

  void sort_by(std::optional<Simulated> MeshResult::* result) {
    std::ranges::stable_sort(meshes(), {},
                             [&](const MeshResult& mesh) { return rank_of(mesh.*result); });
  }

  template <class Work>
  void for_each_mesh(std::span<MeshResult> some, Work work) {
    for_each_index(length(some), [&](int index) { work(some[index]); }, options_.jobs);
  }

  void list_meshes() {
    const std::vector<Changes> all = meshes_of(given_);
    std::vector<std::optional<MeshResult>> legal(all.size());
    std::vector<std::string> errors(all.size());
    const auto read_mesh = [&](int index) {
      try {
        legal[index] = {
            read_scenario(changed(given_, all[index]), std::make_shared<ShardingPlan>()),
            best_hand_written(given_, all[index])};
      } catch (const InputError& error) {
        errors[index] = error.what();
      }
    };
    for_each_index(length(all), read_mesh, options_.jobs);
    for (std::optional<MeshResult>& mesh : legal) {
      if (!mesh) continue;
      if (mesh->hand_written) keep_better(result_.baseline, *mesh->hand_written);
      result_.meshes.push_back(std::move(*mesh));
    }
    if (meshes().empty()) throw InputError(errors.front());
    // The hand-written layouts only set the order, so that a time limit cuts the unlikely meshes.
    sort_by(&MeshResult::hand_written);
  }

  [[nodiscard]] std::optional<Duration> best_time() const {
    std::optional<Duration> best;
    for (const MeshResult& mesh : result_.meshes) {
      if (mesh.planned && mesh.planned->fits)
        best = std::min(best.value_or(mesh.planned->time), mesh.planned->time);
    }
    return best;
  }

  [[nodiscard]] double best_objective() const {
    double best = unbounded;
    for (const MeshResult& mesh : result_.meshes)
      best = std::min(best, mesh.objective.value_or(best));
    return best;
  }

  /// In rounds, so that what is cut off doesn't depend on the threads.
  void solve_all() {
    std::mutex turn;
    int done = 0;
    for (std::span<MeshResult> rest = meshes(); !rest.empty();) {
      const std::optional<Duration> best = best_time();
      const double cutoff = hopeless * best_objective();
      const Deadline deadline = best ? deadline_ : Deadline();
      const int count = best ? length(rest) : std::min(length(rest), meshes_in_an_early_round);
      for_each_mesh(rest.first(count), [&](MeshResult& mesh) {
        if (!has_passed(deadline)) {
          MeshSolver solver(mesh, deadline);
          // Programs are large, so only those that are likely to get further guesses stay.
          if (&mesh - meshes().data() < meshes_with_further_guesses) solver.keep_program();
          solver.solve(first_guess, cutoff, best);
        }
        const std::scoped_lock lock(turn);
        if (options_.progress) options_.progress(++done, length(meshes()));
      });
      rest = rest.subspan(count);
    }
  }

  void try_further_guesses() {
    const std::optional<Duration> best = best_time();
    if (!best) return;
    std::ranges::stable_sort(meshes(), {},
                             [](const MeshResult& mesh) { return rank_of(best_of(mesh)); });
    const auto is_hopeful = [&](const MeshResult& mesh) {
      const std::optional<Simulated>& own = best_of(mesh);
      return own && own->fits && own->time <= best->scaled(hopeless);
    };
    const auto count = std::min<std::ptrdiff_t>(std::ranges::count_if(meshes(), is_hopeful),
                                                meshes_with_further_guesses);
    for_each_mesh(meshes().first(count), [&](MeshResult& mesh) {
      if (has_passed(deadline_)) return;
      MeshSolver solver(mesh, deadline_);
      const auto solve_under = [&](const auto& guesses) {
        for (const Guess& guess : guesses) {
          if (!has_passed(deadline_)) solver.solve(guess, unbounded, best);
        }
      };
      solve_under(overlap_guesses);
      if (mesh.planned && mesh.planned->host_share >= host_bound_share) solve_under(host_guesses);
    });
  }

  /// Where the program's sums mislead, the best hand-written layout is the better plan.
  void try_baseline() {
    if (!result_.baseline || result_.baseline->scenario.job.model.sheets ||
        rank_of(meshes().front().planned) <= rank_of(result_.baseline))
      return;
    MeshResult& mesh = *std::ranges::min_element(
        meshes(), {}, [](const MeshResult& each) { return rank_of(each.hand_written); });
    Scenario scenario = mesh.draft;
    use_plan(std::make_shared<const ShardingPlan>(plan_of_layout(
                 build_whole_modules(scenario.job), mesh.hand_written->scenario.job.layout)),
             scenario);
    std::optional<Simulated> copied;
    try {
      copied = simulate_briefly(std::move(scenario));
    } catch (const InputError&) {
      return;  // It splits some operator in a way that a plan can't.
    }
    result_.is_hand_written = rank_of(copied) < rank_of(meshes().front().planned);
    keep_better(mesh.planned, std::move(*copied));
    sort_by(&MeshResult::planned);
  }

  void note_gap() {
    result_.timed_out = has_passed(deadline_);
    const double best = best_objective();
    double bound = best;
    for (const MeshResult& mesh : meshes())
      bound = std::min(bound, mesh.is_solved ? mesh.bound : least_objective(mesh.draft));
    result_.gap = best < unbounded ? 1 - bound / best : 0;
  }

  const Settings& given_;
  const ShardOptions& options_;
  Deadline deadline_;
  ShardResult result_;
};

}  // namespace

ShardResult find_plan(const Settings& given, const ShardOptions& options) {
  refuse_uneven_devices(given, "`shard`");
  // A config that names an earlier plan is how users ask for a new one.
  Settings::Map values = given.values();
  values.erase("parallel.plan");
  return Planner(Settings(given.source(), std::move(values)), options).run();
}

}  // namespace stepcast::sharding
