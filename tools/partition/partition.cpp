#include "tools/partition/partition.h"

#include <fmt/format.h>

#include <bit>
#include <set>

#include "core/parallel.h"
#include "core/plain_text.h"
#include "core/quantity.h"

namespace stepcast::partition {
namespace {

/// Every number of stages up to this is tried, and beyond it only powers of two and divisors.
constexpr int max_irregular_stages = 16;
constexpr int finalists = 3;
/// Trials go in rounds whose size doesn't depend on the threads, so neither does what is pruned.
constexpr int trials_in_a_round = 4;
/// The steps that the dynamic programme may take on the unclustered graph: about a second, or
/// several under max-load, where its optimum is the answer.
constexpr std::int64_t exact_work = 40'000'000;
constexpr std::int64_t exact_work_for_max_load = 300'000'000;

std::vector<int> stage_counts(const PartitionProblem& problem, int nodes) {
  const int maximum = std::max(1, problem.devices / problem.replicas.value_or(1));
  if (problem.stages || problem.objective == CutObjective::max_load)
    return {problem.stages.value_or(maximum)};
  std::vector<int> counts;
  for (int stages = 1; stages <= std::clamp(nodes / problem.chunks_per_stage, 1, maximum);
       ++stages) {
    if (stages <= max_irregular_stages || stages == maximum || problem.devices % stages == 0 ||
        std::has_single_bit(static_cast<unsigned>(stages)))
      counts.push_back(stages);
  }
  return counts;
}

/// As many replicas as there are devices for, and the powers of two below that.
std::set<int> replica_counts(const PartitionProblem& problem, int stages) {
  if (problem.replicas || problem.objective == CutObjective::max_load)
    return {problem.replicas.value_or(1)};
  int maximum = std::max(1, problem.devices / stages);
  while (problem.model && static_cast<int>(problem.batches) % maximum != 0) --maximum;
  std::set<int> counts{maximum};
  for (int replicas = 1; replicas < maximum; replicas *= 2) counts.insert(replicas);
  return counts;
}

class Partitioner {
 public:
  Partitioner(const PartitionProblem& problem, const PartitionOptions& options)
      : problem_(problem),
        options_(options),
        speeds_(measure_speeds(problem.interconnect, measured_devices(), options.jobs)),
        graph_(make_cut_graph(problem.profile.graph, cut_costs(problem, speeds_, 1))),
        time_left_(options.time_limit) {}

  Partition run() && {
    std::vector<PipelineSize> sizes = list_sizes();
    check_operators(sizes);
    std::vector<Trial> trials = length(sizes) > finalists ? screen(sizes) : std::vector<Trial>();
    if (!trials.empty()) sizes.clear();
    for (int place = 0; place < std::min(finalists, length(trials)); ++place)
      sizes.push_back(trials[place].plan.size);
    finish(sizes, trials);
    if (trials.empty()) throw too_few_nodes(sizes.front());

    for (const Trial& trial : trials) result_.sizes.emplace_back(trial.plan.size, trial.evaluation);
    result_.best = std::move(trials.front());
    simulate_best();
    add_warnings();
    return std::move(result_);
  }

 private:
  /// If the cluster is too large to map, a sample of it gives the cutting methods their bandwidth.
  [[nodiscard]] int measured_devices() const {
    constexpr int sample = 256;
    return problem_.devices <= max_mapped_devices ? problem_.devices : sample;
  }

  /// The legal sizes, starting with those that use the most devices.
  [[nodiscard]] std::vector<PipelineSize> list_sizes() const {
    std::vector<PipelineSize> sizes;
    std::string first_refusal;
    for (const int stages : stage_counts(problem_, length(graph_.nodes))) {
      for (const int replicas : replica_counts(problem_, stages)) {
        try {
          sizes.push_back(pipeline_size(problem_, stages, replicas));
        } catch (const InputError& error) {
          if (first_refusal.empty()) first_refusal = error.what();
        }
      }
    }
    if (sizes.empty()) throw InputError(first_refusal);
    std::ranges::stable_sort(sizes, std::greater(), &PipelineSize::ranks);
    return sizes;
  }

  [[nodiscard]] Location place() const { return {problem_.profile.files.front().string()}; }

  [[nodiscard]] InputError too_few_nodes(const PipelineSize& size) const {
    const std::string cause =
        options_.method == Method::one_cut
            ? "has too few places where one operator's output separates it"
            : "has only " + counted(length(graph_.nodes),
                                    "operator or group that must stay together",
                                    "operators or groups that must stay together");
    return {place(),
            fmt::format("the graph can't be cut into {} parts: it {}. Use fewer stages or chunks.",
                        size.stages * problem_.chunks_per_stage, cause)};
  }

  void check_operators(const std::vector<PipelineSize>& sizes) const {
    double share = sizes.front().share(problem_);
    for (const PipelineSize& size : sizes) share = std::min(share, size.share(problem_));
    const std::vector<ProfiledOp>& ops =
        graph_for(problem_, std::ranges::max(sizes, {}, &PipelineSize::replicas)).ops;
    const auto need = [&](int op) {
      return ops[op].resident.total() + ops[op].saved.scaled(share);
    };
    std::vector<std::vector<int>> members(graph_.nodes.size());
    for (int op = 0; op < length(ops); ++op) members[graph_.node_of[op]].push_back(op);
    for (const std::vector<int>& group : members) {
      Bytes sum;
      for (const int op : group) sum += need(op);
      if (sum <= problem_.memory) continue;
      const int largest = std::ranges::max(group, {}, need);
      const ProfiledOp& op = ops[largest];
      const bool is_alone = need(largest) > problem_.memory;
      throw InputError(
          place(),
          fmt::format(
              "the operator {}{}{} is too big for any device: it needs {}, and a device has "
              "{}. Raise --memory.",
              excerpt(op.id), op.label.empty() ? "" : " (" + excerpt(op.label) + ")",
              is_alone
                  ? ""
                  : fmt::format(", with the {} more that must share its stage,", group.size() - 1),
              pretty(is_alone ? need(largest) : sum), pretty(problem_.memory)));
    }
  }

  static void rank(std::vector<Trial>& trials) {
    std::erase_if(trials, [](const Trial& trial) { return trial.plan.chunk_of.empty(); });
    std::ranges::stable_sort(trials, [](const Trial& one, const Trial& other) {
      return one.evaluation.beats(other.evaluation);
    });
  }

  /// Runs the trials in parallel, and subtracts the time that they spend mapping from the time
  /// left.
  std::vector<Trial> try_sizes(const std::vector<PipelineSize>& sizes, bool is_thorough,
                               Clock::duration time) {
    const bool minimizes_load = problem_.objective == CutObjective::max_load;
    const std::int64_t work = minimizes_load ? exact_work_for_max_load : exact_work;
    const TrialOptions options{{options_.method, options_.clusters, is_thorough ? work : 0},
                               options_.mapping,
                               {is_thorough, time, options_.jobs}};
    std::vector<Trial> trials(sizes.size());
    for_each_index(
        length(sizes),
        [&](int index) { trials[index] = try_size(problem_, speeds_, sizes[index], options); },
        options_.jobs);
    Clock::duration longest{};
    for (const Trial& trial : trials) longest = std::max(longest, trial.mapping_time);
    time_left_ -= std::min(time, longest);
    ran_out_of_time_ = ran_out_of_time_ || longest > time;
    return trials;
  }

  /// Whether perfect balance without any traffic would beat the best so far, and the weights fit.
  [[nodiscard]] bool could_win(const PipelineSize& size, const std::vector<Trial>& trials) const {
    if (trials.empty()) return true;
    // If more replicas didn't fit, fewer won't: they have larger micro-batches, or more of them.
    for (const Trial& trial : trials) {
      if (trial.plan.size.stages == size.stages && !trial.evaluation.fits) return false;
    }
    const Evaluation& best = trials.front().evaluation;
    const Duration balanced = Duration(graph_.total_time()).scaled(problem_.batches / size.ranks());
    if (best.fits && balanced > best.step_time) return false;
    Bytes resident;
    for (const ProfiledOp& op : graph_for(problem_, size).ops) resident += op.resident.total();
    return resident.scaled(1.0 / size.stages) <= (best.fits ? problem_.memory : best.memory);
  }

  std::vector<Trial> screen(const std::vector<PipelineSize>& sizes) {
    std::vector<Trial> trials;
    for (auto next = sizes.begin(); next != sizes.end();) {
      std::vector<PipelineSize> round;
      for (; next != sizes.end() && length(round) < trials_in_a_round; ++next) {
        if (could_win(*next, trials)) round.push_back(*next);
      }
      // Half of the time is kept for the finalists.
      for (Trial& trial : try_sizes(round, false, time_left_ - options_.time_limit / 2))
        trials.push_back(std::move(trial));
      rank(trials);
    }
    return trials;
  }

  /// Gives each size a thorough trial. `trials` is empty, or starts with these sizes' quick trials.
  void finish(const std::vector<PipelineSize>& sizes, std::vector<Trial>& trials) {
    trials.resize(std::max(trials.size(), sizes.size()));
    for (int place = 0; place < length(sizes); ++place) {
      Trial& known = trials[place];
      Trial trial = try_sizes({sizes[place]}, true, time_left_ / (length(sizes) - place)).front();
      if (known.plan.chunk_of.empty() || !known.evaluation.beats(trial.evaluation)) {
        known = std::move(trial);
      } else {  // The quick trial found a better plan, and inherits the thorough one's proofs.
        known.is_load_exact = trial.is_load_exact;
        known.is_mapping_exact = trial.is_mapping_exact;
        known.candidates = {{known.method, std::ranges::max(known.loads), known.evaluation}};
      }
    }
    rank(trials);
  }

  /// The baseline mappings are simulated in full detail too, so the plan is never slower than they
  /// are.
  void simulate_best() {
    PipelinePlan& plan = result_.best.plan;
    const std::array mappings{baseline_mapping(MappingKind::consecutive, plan.size),
                              baseline_mapping(MappingKind::p2p, plan.size), plan.devices};
    std::array<Prediction, mappings.size()> predictions;
    const auto first_like = [&](int index) {
      return static_cast<int>(std::ranges::find(mappings, mappings.at(index)) - mappings.begin());
    };
    const auto simulate_one = [&](int index) {
      if (first_like(index) != index) return;
      predictions.at(index) =
          simulate_plan(problem_, {plan.size, plan.chunk_of, mappings.at(index)}, true,
                        {.timeline = options_.timeline});
    };
    for_each_index(length(mappings), simulate_one, options_.jobs);
    const auto time = [&](int index) {
      return predictions.at(first_like(index)).outcome.step_time;
    };
    result_.consecutive_time = time(0);
    result_.p2p_time = time(1);
    const int chosen = options_.mapping == MappingKind::search
                           ? std::ranges::min({0, 1, 2}, {}, time)
                           : static_cast<int>(options_.mapping);
    result_.mapping = static_cast<MappingKind>(chosen);
    result_.is_mapping_fixed = options_.mapping != MappingKind::search;
    plan.devices = mappings.at(chosen);
    result_.prediction = std::move(predictions.at(first_like(chosen)));
  }

  void add_warnings() {
    std::vector<std::string>& warnings = result_.warnings = problem_.warnings;
    if (ran_out_of_time_) {
      warnings.emplace_back(
          "the time limit cut the mapping short, so another run may differ. Raise --time-limit.");
    }
    if (options_.mapping == MappingKind::search && speeds_.devices < problem_.devices) {
      warnings.push_back(fmt::format("beyond {} devices, only the two baseline mappings are tried.",
                                     with_commas(max_mapped_devices)));
    }
    if (options_.method == Method::exact && !result_.best.is_exact && !result_.best.is_load_exact &&
        result_.prediction.fits)
      warnings.emplace_back(
          "the graph is too wide or too large to solve exactly, or the memory limit leaves the "
          "lightest cut unproved.");
    const auto has_replicas = [](const auto& tried) { return tried.first.replicas > 1; };
    if (problem_.profile.format == ProfileFormat::dnn_partitioning &&
        problem_.profile.graph.trains &&
        (traits_of(problem_.schedule).bidirectional ||
         std::ranges::any_of(result_.sizes, has_replicas)))
      warnings.emplace_back(
          "this format doesn't tell weights from outputs, so the gradients that are all-reduced "
          "are an estimate, which may leave out the last layer's.");
  }

  const PartitionProblem& problem_;
  const PartitionOptions& options_;
  DeviceSpeeds speeds_;
  CutGraph graph_;
  Clock::duration time_left_;
  bool ran_out_of_time_ = false;
  Partition result_;
};

}  // namespace

Partition partition_graph(const PartitionProblem& problem, const PartitionOptions& options) {
  return Partitioner(problem, options).run();
}

}  // namespace stepcast::partition
