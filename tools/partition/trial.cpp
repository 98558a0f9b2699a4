#include "tools/partition/trial.h"

#include <optional>

#include "core/parallel.h"
#include "tools/partition/enumeration.h"

namespace stepcast::partition {
namespace {

/// The cutting methods ignore temporary memory, so a cut may not fit when it is simulated. It is
/// then made again with that much less memory, up to this many times.
constexpr int max_retries = 3;
/// Where the methods may overestimate memory, they also run with these multiples of the limit. The
/// simulation then decides which cuts fit.
constexpr std::array looser_limits{3.0, 2.0, 1.7, 1.45, 1.25, 1.1};
/// All plans are simulated if their number times their operators and passes is at most this, which
/// takes some tenths of a second.
constexpr std::int64_t enumeration_work = 100'000;

class SizeTrial {
 public:
  SizeTrial(const PartitionProblem& problem, const DeviceSpeeds& speeds, const PipelineSize& size,
            const TrialOptions& options)
      : problem_(problem),
        speeds_(speeds),
        options_(options),
        size_(size),
        minimizes_load_(problem.objective == CutObjective::max_load),
        graph_(make_cut_graph(graph_for(problem, size),
                              cut_costs(problem, speeds, size.share(problem)))),
        rules_{size.stages * problem.chunks_per_stage, minimizes_load_, part_memory(problem.memory),
               micro_batches_held(problem, size), problem.recomputes_chunks()} {}

  Trial run() && {
    if (!minimizes_load_ && length(graph_.nodes) < rules_.parts) return {};
    cut_and_try_baselines();
    if (!best_) return {};
    // A mapping can't make a plan fit, so it isn't worth searching while another size may fit.
    const bool has_other_sizes = !minimizes_load_ && !(problem_.stages && problem_.replicas);
    if (options_.mapping == MappingKind::search && speeds_.devices == problem_.devices &&
        (evaluations_.at(*best_).fits || !has_other_sizes))
      map();
    trial_.is_load_exact = best_fitting_load_ <= load_bound_;
    const bool has_tried_all = options_.map.is_thorough && try_every_plan();
    trial_.is_exact = minimizes_load_ ? trial_.is_load_exact : has_tried_all;

    trial_.plan = plan_of(*best_);
    trial_.evaluation = evaluations_.at(*best_);
    for (const PartSums& part : sum_parts(graph_, best_->first))
      trial_.loads.emplace_back(part.load());
    trial_.method = std::ranges::find(cuts_.found, best_->first, &FoundCut::cut)->method;
    if (options_.map.is_thorough) list_candidates();
    return std::move(trial_);
  }

 private:
  using Choice = std::pair<Cut, Mapping>;

  /// The memory that a device has for the tensors of one chunk.
  [[nodiscard]] double part_memory(Bytes capacity) const {
    const MemoryOverheads& overheads = problem_.memory_overheads;
    const int chunks = traits_of(problem_.schedule).v_shaped ? 2 : problem_.chunks_per_stage;
    return static_cast<double>((capacity - overheads.runtime).count()) /
           (1 + overheads.allocator_slack) / chunks;
  }

  [[nodiscard]] PipelinePlan plan_of(const Choice& choice) const {
    PipelinePlan plan{size_, graph_.expand(choice.first), choice.second};
    plan.size.stages = length(choice.second) / size_.replicas;
    return plan;
  }

  [[nodiscard]] std::vector<Mapping> baselines(const Cut& cut) const {
    PipelineSize size = size_;
    size.stages = (std::ranges::max(cut) + 1) / problem_.chunks_per_stage;
    if (options_.mapping != MappingKind::search) return {baseline_mapping(options_.mapping, size)};
    return {baseline_mapping(MappingKind::consecutive, size),
            baseline_mapping(MappingKind::p2p, size)};
  }

  void simulate_all(const std::vector<Choice>& choices) {
    std::vector<decltype(evaluations_)::iterator> fresh;
    for (const Choice& choice : choices) {
      if (const auto [entry, is_new] = evaluations_.try_emplace(choice); is_new)
        fresh.push_back(entry);
    }
    const auto simulate_one = [&](int index) {
      const Prediction prediction = simulate_plan(problem_, plan_of(fresh[index]->first), false);
      fresh[index]->second = {prediction.fits, prediction.outcome.step_time,
                              prediction.overall.memory.total};
    };
    for_each_index(length(fresh), simulate_one, options_.map.jobs);
  }

  [[nodiscard]] bool beats(const Choice& one, const Choice& other) const {
    if (minimizes_load_ && evaluations_.at(one).fits && evaluations_.at(other).fits) {
      const Load gain = heaviest_load(graph_, other.first) - heaviest_load(graph_, one.first);
      if (gain != 0) return gain > 0;
    }
    return evaluations_.at(one).beats(evaluations_.at(other));
  }

  /// Simulates each cut under each mapping, and returns the best pair. The earliest wins a tie.
  Choice consider(const std::vector<Cut>& cuts, const std::vector<Mapping>& mappings) {
    std::vector<Choice> choices;
    for (const Cut& cut : cuts) {
      for (const Mapping& mapping : mappings) choices.emplace_back(cut, mapping);
    }
    if (choices.empty()) return {};
    simulate_all(choices);
    const Choice own =
        std::ranges::min(choices, [&](const Choice& a, const Choice& b) { return beats(a, b); });
    if (!best_ || beats(own, *best_)) best_ = own;
    return own;
  }

  [[nodiscard]] std::vector<Cut> cuts_to_simulate(const Cuts& cuts) const {
    std::vector<Cut> all;
    for (const FoundCut& found : cuts.found) {
      if (all.empty() || (options_.map.is_thorough && !minimizes_load_)) all.push_back(found.cut);
    }
    return all;
  }

  [[nodiscard]] bool fits(const Cut& cut) const {
    return evaluations_.at({cut, baselines(cut).front()}).fits;
  }

  /// Simulates the cuts under the baseline mappings, and returns the best pair.
  Choice try_cuts(const Cuts& cuts) {
    if (cuts.found.empty()) return {};
    const std::vector<Cut> tried = cuts_to_simulate(cuts);
    Choice own = consider(tried, baselines(tried.front()));
    for (const Cut& cut : tried) {
      if (fits(cut)) best_fitting_load_ = std::min(best_fitting_load_, heaviest_load(graph_, cut));
    }
    // An earlier set of cuts may still hold the best.
    if (best_ == own) cuts_ = cuts;
    return own;
  }

  /// A proved lower bound on the max load under the rules of these cuts, or -1 if there is none.
  static Load load_lower_bound(const Cuts& cuts) {
    if (!cuts.is_exact) return -1;
    return cuts.found.empty() ? no_bound : cuts.found.front().load;
  }

  /// The cutting methods give a stage's chunks equal shares of it, free nothing before the weight
  /// gradient, and count a tied weight twice. So their limit may rule out a cut that fits.
  [[nodiscard]] bool may_overestimate() const {
    const OperatorGraph& graph = problem_.profile.graph;
    const ScheduleTraits& traits = traits_of(problem_.schedule);
    return problem_.chunks_per_stage > 1 || traits.v_shaped || traits.from_file ||
           (traits.zero_bubble && graph.trains && !graph.memory_is_static) ||
           (minimizes_load_ && graph.has_tied_weight);
  }

  /// The memory of the fullest part, as the cutting methods estimate it.
  [[nodiscard]] double memory_of(const Cut& cut, const CutRules& rules) const {
    double maximum = 0;
    const std::vector<PartSums> parts = sum_parts(graph_, cut);
    for (int part = 0; part < length(parts); ++part)
      maximum = std::max(maximum, parts[part].memory(rules, part));
    return maximum;
  }

  void cut_loosely(const CutRules& rules) {
    CutOptions options = options_.cut;
    options.exact_work = 0;
    CutRules loose = rules;
    double used = std::numeric_limits<double>::infinity();
    for (const double factor : looser_limits) {
      loose.memory = rules.memory * factor;
      if (used <= loose.memory) continue;
      const Cuts cuts = find_cuts(graph_, loose, options);
      if (cuts.found.empty()) return;
      try_cuts(cuts);
      used = memory_of(cuts.found.front().cut, rules);
    }
  }

  /// Returns a proved lower bound on the max load of the cuts whose estimated memory fits.
  Load cut_within(CutRules rules) {
    if (may_overestimate()) cut_loosely(rules);
    Cuts cuts = find_cuts(graph_, rules, options_.cut);
    const Load proved = load_lower_bound(cuts);
    if (cuts.found.empty() && best_fitting_load_ == no_bound && rules.parts == rules_.parts)
      try_cuts(find_oversized_cuts(graph_, rules, options_.cut));
    for (int retry = 0; !cuts.found.empty(); ++retry) {
      const Choice own = try_cuts(cuts);
      const Evaluation& evaluation = evaluations_.at(own);
      if (evaluation.fits || retry == max_retries) break;
      const double excess = part_memory(evaluation.memory) - part_memory(problem_.memory);
      rules.memory = std::min(memory_of(own.first, rules), rules.memory) - excess;
      cuts = find_cuts(graph_, rules, options_.cut);
    }
    return proved;
  }

  /// A stage of a shorter pipeline holds fewer micro-batches, so each length has rules of its own.
  Load cut_into_fewer_stages() {
    Load proved = no_bound;
    CutRules rules = rules_;
    PipelineSize size = size_;
    for (size.stages = size_.stages - 1; size.stages > 0; --size.stages) {
      if (graph_.total_time() / size.stages >= best_fitting_load_) break;
      std::vector<int> held = micro_batches_held(problem_, size);
      if (std::equal(held.begin(), held.end(), rules.held.begin())) continue;
      rules.parts = size.stages;
      rules.held = std::move(held);
      proved = std::min(proved, cut_within(rules));
    }
    return proved;
  }

  /// Cuts without a memory limit first, since the limit often doesn't bind.
  void cut_and_try_baselines() {
    CutRules unlimited = rules_;
    unlimited.memory = std::numeric_limits<double>::infinity();
    const Cuts cuts = find_cuts(graph_, unlimited, options_.cut);
    if (!cuts.found.empty()) {
      try_cuts(cuts);
      load_bound_ = load_lower_bound(cuts);
      const bool may_prove_more = minimizes_load_ && !cuts.is_exact &&
                                  memory_of(Cut(graph_.nodes.size()), rules_) > rules_.memory;
      const auto fits_too = [&](const Cut& cut) { return fits(cut); };
      if (!may_prove_more && std::ranges::all_of(cuts_to_simulate(cuts), fits_too)) return;
    }
    Load proved = cut_within(rules_);
    if (minimizes_load_ && !problem_.profile.graph.memory_is_static)
      proved = std::min(proved, cut_into_fewer_stages());
    if (!may_overestimate() && proved != no_bound) load_bound_ = std::max(load_bound_, proved);
  }

  void map() {
    const Choice start = best_.value_or(Choice());
    const Traffic traffic = plan_traffic(problem_, plan_of(start));
    const Mappings mappings = map_ranks(traffic, speeds_, baselines(start.first), options_.map);
    consider({start.first}, mappings.found);
    consider(cuts_to_simulate(cuts_), {best_.value_or(start).second});
    trial_.is_mapping_exact = mappings.is_exact;
    trial_.mapping_time = mappings.time_taken;
  }

  /// Whether all devices are on one switch at equal speeds, so that the mapping doesn't matter.
  [[nodiscard]] bool are_devices_alike() const {
    const Fabric& fabric = problem_.interconnect.fabric;
    const bool is_one_domain =
        fabric.wiring == Wiring::switched && problem_.devices <= fabric.domain_size;
    return speeds_.devices == problem_.devices && speeds_.is_uniform() && !fabric.switches &&
           (fabric.domain_size == 1 || is_one_domain);
  }

  /// Simulates every cut under every mapping, and returns true. If that is too much work, it varies
  /// only the cut and then only the mapping, and returns false.
  bool try_every_plan() {
    const auto best = [&] { return best_.value_or(Choice()); };
    const std::int64_t passes = std::int64_t{size_.replicas} * size_.micro_batches * rules_.parts;
    const std::int64_t maximum = enumeration_work / (length(graph_.node_of) + passes);
    const std::vector<Cut> cuts = !minimizes_load_ && options_.cut.method <= Method::exact
                                      ? every_cut(graph_, rules_.parts, maximum)
                                      : std::vector<Cut>();
    const std::vector<Mapping> mappings =
        options_.mapping != MappingKind::search || are_devices_alike()
            ? std::vector<Mapping>(1, best().second)
            : every_mapping(length(best().second), problem_.devices, maximum);
    const std::int64_t plans = std::int64_t{length(cuts)} * length(mappings);
    const bool tries_all = plans > 0 && plans <= std::max<std::int64_t>(maximum, 1);
    consider(cuts, tries_all ? mappings : std::vector<Mapping>(1, best().second));
    const Cut cut = best().first;
    consider({cut}, mappings);
    if (std::ranges::count(cuts_.found, cut, &FoundCut::cut) == 0)
      cuts_.found.push_back({Method::exact, cut, heaviest_load(graph_, cut)});
    return tries_all;
  }

  void list_candidates() {
    std::map<Method, Trial::Candidate> by_method;
    for (const FoundCut& found : cuts_.found) {
      // A cut into fewer parts can't take the plan's mapping.
      const bool is_alike = std::ranges::max(found.cut) + 1 == length(trial_.loads);
      const Choice choice{found.cut, is_alike ? trial_.plan.devices : baselines(found.cut).front()};
      simulate_all({choice});
      const Trial::Candidate own{found.method, Duration(found.load), evaluations_.at(choice)};
      Trial::Candidate& known = by_method.try_emplace(found.method, own).first->second;
      if (!minimizes_load_ && own.evaluation.beats(known.evaluation)) known = own;
    }
    for (const auto& entry : by_method) trial_.candidates.push_back(entry.second);
  }

  const PartitionProblem& problem_;
  const DeviceSpeeds& speeds_;
  const TrialOptions& options_;
  PipelineSize size_;
  bool minimizes_load_;
  CutGraph graph_;
  CutRules rules_;
  Cuts cuts_;
  /// A proved lower bound on the max load of any cut that fits.
  Load load_bound_ = -1;
  /// The smallest max load among the cuts that were simulated and fit.
  Load best_fitting_load_ = no_bound;
  std::map<Choice, Evaluation> evaluations_;
  std::optional<Choice> best_;
  Trial trial_;
};

}  // namespace

Mapping baseline_mapping(MappingKind kind, const PipelineSize& size) {
  Mapping mapping;
  for (Rank rank = 0; rank < size.ranks(); ++rank) {
    mapping.push_back(kind == MappingKind::p2p
                          ? rank % size.replicas * size.stages + rank / size.replicas
                          : rank);
  }
  return mapping;
}

CutCosts cut_costs(const PartitionProblem& problem, const DeviceSpeeds& speeds, double share) {
  return {share, speeds.typical_bandwidth(), problem.recomputes_chunks(),
          problem.objective == CutObjective::max_load};
}

Trial try_size(const PartitionProblem& problem, const DeviceSpeeds& speeds,
               const PipelineSize& size, const TrialOptions& options) {
  return SizeTrial(problem, speeds, size, options).run();
}

}  // namespace stepcast::partition
