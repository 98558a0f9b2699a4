#include "tools/shard/shard.h"

#include <algorithm>
#include <mutex>
#include <span>
#include <utility>

#include "core/parallel.h"
#include "scenario/config/changes.h"
#include "scenario/config/read_job.h"
#include "scenario/config/read_plan.h"
#include "scenario/stragglers.h"
#include "tools/shard/mesh_problem.h"
#include "workload/plan/apply.h"
#include "workload/program/module_stages.h"

namespace stepcast::sharding {
namespace {

using Clock = std::chrono::steady_clock;

// These constants only decide which plans get simulated. None of them is a cost.
/// Memory only breaks ties, except in the search for the smallest plan.
constexpr double tie_break = 1e-3;
constexpr ObjectiveWeights first_weights{.exposed_share = 0.5, .host = 0.1, .memory = tie_break};
constexpr std::array overlap_weights{ObjectiveWeights{1, 0, tie_break},
                                     ObjectiveWeights{0.1, 0, tie_break}};
/// A plan that waits for the host for this share of its step is also solved under `host_weights`.
constexpr double host_bound_share = 0.02;
constexpr std::array host_weights{ObjectiveWeights{0.5, 0.5, tie_break},
                                  ObjectiveWeights{0.5, 0.95, tie_break}};
constexpr ObjectiveWeights smallest_plan{.memory = 100};
/// Plans this many times slower than the best so far are not looked for.
constexpr double cutoff_ratio = 1.25;
constexpr int meshes_to_reweight = 6;
constexpr int early_round_meshes = 2;
constexpr int max_tightenings = 6;
/// Optimality gaps for a mesh's first solve and its later ones. Under a memory limit, most of CBC's
/// time goes into closing the last of the gap.
constexpr double first_gap = 0.002;
constexpr double further_gap = 0.03;

SimulationSummary simulate_summary(Scenario scenario) {
  const Prediction prediction = simulate(scenario);
  const Bytes peak = prediction.overall.memory.total;
  const bool fits = peak <= usable_memory(scenario);
  const double host_share = prediction.overall.times.launch_gap / prediction.step_seconds;
  return {std::move(scenario), prediction.outcome.step_time, peak, prediction.fullest_stage, fits,
          host_share};
}

/// A sort key: results that fit by their time, then the others by their peak, then no result.
std::tuple<int, Bytes, Duration, Bytes> rank_of(const std::optional<SimulationSummary>& result) {
  if (!result) return {2, {}, {}, {}};
  return {result->fits ? 0 : 1, result->fits ? Bytes() : result->peak, result->time, result->peak};
}

void keep_better(std::optional<SimulationSummary>& kept,
                 const std::optional<SimulationSummary>& other) {
  if (rank_of(other) < rank_of(kept)) kept = other;
}

template <class Defaults>
void vary_unless_given(std::vector<Changes>& all, const Settings& given, const std::string& key,
                       Defaults defaults) {
  vary_key(all, key, [&](const Changes& so_far) {
    return given.is_given(key) ? KeyValues{given.text(key)} : defaults(so_far);
  });
}

/// Every dp x sp x tp x pp of the devices, and for experts every ep, with expert_tp 1 and tp.
std::vector<Changes> meshes_of(const Settings& given) {
  Settings with_defaults = given;
  // Sheets place their own experts, so only their number of layers matters here.
  const Model model = given.has("model.sheets") ? Model{.layers = given.count("model.layers")}
                                                : read_model(with_defaults);
  std::vector<std::string> axes{"parallel.pp", "parallel.tp", "parallel.sp", "parallel.dp"};
  std::ranges::stable_partition(axes, [&](const std::string& key) { return given.is_given(key); });
  // As in a search, the degrees give the devices only if dp is among them.
  const bool has_devices = given.has("cluster.devices") || !given.is_given("parallel.dp");
  const int devices = has_devices ? given.count("cluster.devices") : 1;
  std::vector<Changes> all(1);
  for (const std::string& key : axes) {
    vary_unless_given(all, given, key, [&](const Changes& so_far) {
      const int rest = remaining_degree(devices, so_far);
      if (key == axes.back()) return KeyValues{std::to_string(rest)};
      return divisors(rest,
                      [&](int degree) { return key != "parallel.pp" || degree <= model.layers; });
    });
  }
  if (!model.has_experts()) return all;
  vary_unless_given(all, given, "parallel.expert_tp", expert_tp_values);
  vary_unless_given(all, given, "parallel.ep",
                    [&](const Changes&) { return divisors(model.split_limit(Split::ep)); });
  return all;
}

/// The best of Megatron's layouts on one mesh, with any `sequence_parallel` and `sp_style` that are
/// not given, or the sheets' own. Absent if none is legal.
std::optional<SimulationSummary> best_hand_written(const Settings& given, const Changes& mesh) {
  std::vector<Changes> layouts{mesh};
  const auto vary = [&](const char* axis, const char* key, const KeyValues& values) {
    if (!given.has("model.sheets") && count_in(mesh, axis) > 1)
      vary_unless_given(layouts, given, key, [&](const Changes&) { return values; });
  };
  vary("parallel.tp", "parallel.sequence_parallel", {"true", "false"});
  vary("parallel.sp", "parallel.sp_style", all_names<SpStyle>());
  std::optional<SimulationSummary> best;
  for (const Changes& layout : layouts) {
    try {
      keep_better(best, simulate_summary(read_scenario(changed(given, layout))));
    } catch (const InputError&) {
      continue;  // The model's sizes don't allow this one.
    }
  }
  return best;
}

class MeshSolver {
 public:
  MeshSolver(MeshResult& mesh, const Deadline& deadline)
      : mesh_(mesh),
        deadline_(deadline),
        problem_(mesh.problem ? mesh.problem : std::make_shared<MeshProblem>(mesh.draft)) {}

  /// Leaves the problem with the mesh, for a later solver.
  void keep_problem() { mesh_.problem = problem_; }

  /// The problem counts only resident state and saved activations. So where the engine finds
  /// a plan too large, its limit is lowered below that plan, and it is solved again.
  void solve(const ObjectiveWeights& weights, double cutoff, std::optional<Duration> time_to_beat) {
    ChoiceProblem problem = problem_->weighted(weights);
    const MemoryOverheads& overheads = mesh_.draft.memory_overheads;
    const Bytes usable = usable_memory(mesh_.draft);
    const auto live = [&](Bytes total) {
      return static_cast<double>(total.count()) / (1 + overheads.allocator_slack);
    };
    problem.limits.fill(live(usable - overheads.runtime));
    const bool is_first = !std::exchange(mesh_.is_solved, true);
    for (int round = 0; round <= max_tightenings; ++round) {
      const Solution choices =
          choose(problem, cutoff, deadline_, is_first ? first_gap : further_gap);
      if (is_first) mesh_.bound = std::max(mesh_.bound, choices.bound);
      if (choices.best.empty()) return;
      const Cost total = problem.total(choices.best);
      const SimulationSummary& result = simulate_plan(choices.best);
      if (result.fits && is_first) mesh_.objective = total.time;
      if (result.fits || has_passed(deadline_)) return;
      if (time_to_beat && result.time > *time_to_beat) {
        // Smaller plans are slower still, so this mesh leaves no gap.
        if (is_first) mesh_.bound = unbounded;
        return;
      }
      const int stage = result.fullest_stage + 1 == mesh_.draft.job.layout.pp ? 1 : 0;
      // The limit drops by half of the excess, since the memory that the problem doesn't count
      // tends to shrink too.
      const double step = round + 1 < max_tightenings ? 0.5 : 1;
      problem.limits.at(stage) = total.memory.at(stage) - step * live(result.peak - usable);
    }
  }

  void find_smallest() {
    const Solution choices = choose(problem_->weighted(smallest_plan));
    if (!choices.best.empty()) simulate_plan(choices.best);
  }

 private:
  const SimulationSummary& simulate_plan(const std::vector<int>& choices) {
    const auto [entry, is_new] = simulated_.try_emplace(choices);
    if (!is_new) return entry->second;
    Scenario scenario = mesh_.draft;
    use_plan(std::make_shared<const ShardingPlan>(problem_->plan(choices)), scenario);
    entry->second = simulate_summary(std::move(scenario));
    keep_better(mesh_.planned, entry->second);
    return entry->second;
  }

  MeshResult& mesh_;
  Deadline deadline_;
  std::shared_ptr<MeshProblem> problem_;
  std::map<std::vector<int>, SimulationSummary> simulated_;
};

/// The better of the mesh's plan and its hand-written layout.
const std::optional<SimulationSummary>& best_of(const MeshResult& mesh) {
  return rank_of(mesh.hand_written) < rank_of(mesh.planned) ? mesh.hand_written : mesh.planned;
}

/// No step is shorter than the model's FLOPs at the devices' peak.
double objective_bound(const Scenario& scenario) {
  const double peak = scenario.device.peak.at(scenario.job.training.matmul_type()).per_second;
  return (1 - first_weights.host) * count_totals(scenario.job).step_flops.count / peak /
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
    try_other_weights();
    for (MeshResult& mesh : meshes()) mesh.problem.reset();
    sort_by(&MeshResult::planned);
    if (options_.tries_hand_written) try_baseline();
    compute_gap();
    result_.solver_seconds = std::chrono::duration<double>(Clock::now() - start).count();
    return std::move(result_);
  }

 private:
  std::span<MeshResult> meshes() { return result_.meshes; }

  void sort_by(std::optional<SimulationSummary> MeshResult::* result) {
    std::ranges::stable_sort(meshes(), {},
                             [&](const MeshResult& mesh) { return rank_of(mesh.*result); });
  }

  void for_each_mesh(std::span<MeshResult> some,
                     const std::function<void(MeshResult&)>& work) const {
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
      keep_better(result_.baseline, mesh->hand_written);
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

  /// Solves the meshes in rounds, so that pruning doesn't depend on the number of threads.
  void solve_all() {
    std::mutex mutex;
    int done = 0;
    for (std::span<MeshResult> rest = meshes(); !rest.empty();) {
      const std::optional<Duration> best = best_time();
      const double cutoff = cutoff_ratio * best_objective();
      const Deadline deadline = best ? deadline_ : Deadline();
      const int count = best ? length(rest) : std::min(length(rest), early_round_meshes);
      for_each_mesh(rest.first(count), [&](MeshResult& mesh) {
        if (!has_passed(deadline)) {
          MeshSolver solver(mesh, deadline);
          // Problems are large, so only those that are likely to be solved again stay.
          if (&mesh - meshes().data() < meshes_to_reweight) solver.keep_problem();
          solver.solve(first_weights, cutoff, best);
        }
        const std::scoped_lock lock(mutex);
        if (options_.progress) options_.progress(++done, length(meshes()));
      });
      rest = rest.subspan(count);
    }
  }

  void try_other_weights() {
    const std::optional<Duration> best = best_time();
    if (!best) return;
    std::ranges::stable_sort(meshes(), {},
                             [](const MeshResult& mesh) { return rank_of(best_of(mesh)); });
    const auto is_promising = [&](const MeshResult& mesh) {
      const std::optional<SimulationSummary>& own = best_of(mesh);
      return own && own->fits && own->time <= best->scaled(cutoff_ratio);
    };
    const auto count =
        std::min<std::ptrdiff_t>(std::ranges::count_if(meshes(), is_promising), meshes_to_reweight);
    for_each_mesh(meshes().first(count), [&](MeshResult& mesh) {
      if (has_passed(deadline_)) return;
      MeshSolver solver(mesh, deadline_);
      const auto solve_under = [&](const auto& variants) {
        for (const ObjectiveWeights& weights : variants) {
          if (!has_passed(deadline_)) solver.solve(weights, unbounded, best);
        }
      };
      solve_under(overlap_weights);
      if (mesh.planned && mesh.planned->host_share >= host_bound_share) solve_under(host_weights);
    });
  }

  /// The objective only approximates the step, so the best hand-written layout may be the better
  /// plan.
  void try_baseline() {
    if (!result_.baseline || result_.baseline->scenario.job.model.sheets ||
        rank_of(meshes().front().planned) <= rank_of(result_.baseline))
      return;
    MeshResult& mesh = *std::ranges::min_element(
        meshes(), {}, [](const MeshResult& each) { return rank_of(each.hand_written); });
    Scenario scenario = mesh.draft;
    use_plan(std::make_shared<const ShardingPlan>(plan_of_layout(build_whole_modules(scenario.job),
                                                                 mesh.hand_written->scenario.job)),
             scenario);
    std::optional<SimulationSummary> copied;
    try {
      copied = simulate_summary(std::move(scenario));
    } catch (const InputError&) {
      return;  // It splits some operator in a way that a plan can't.
    }
    result_.is_hand_written = rank_of(copied) < rank_of(meshes().front().planned);
    keep_better(mesh.planned, copied);
    sort_by(&MeshResult::planned);
  }

  void compute_gap() {
    result_.timed_out = has_passed(deadline_);
    const double best = best_objective();
    double bound = best;
    for (const MeshResult& mesh : meshes())
      bound = std::min(bound, mesh.is_solved ? mesh.bound : objective_bound(mesh.draft));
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
