#include "tools/partition/trial.h"

#include <optional>

#include "core/parallel.h"
#include "tools/partition/enumeration.h"

namespace stepcast::partition {
namespace {

/// The partitioners leave out scratch space, so a cut may overflow on the engine. It is then made
/// again with that much less memory, up to so many times.
constexpr int most_retries = 3;
/// Where they may overestimate memory, they also get these multiples of their limit. A heuristic:
/// the engine judges each cut.
constexpr std::array looser_limits{3.0, 2.0, 1.7, 1.45, 1.25, 1.1};
/// Plans times their operators and passes, up to which all are simulated: some tenths of a second.
constexpr std::int64_t enumeration_work = 100'000;

class SizeTrial {
 public:
  SizeTrial(const PartitionProblem& problem, const DeviceSpeeds& speeds, const PipelineSize& size,
            const TrialOptions& options)
      : problem_(problem),
        speeds_(speeds),
        options_(options),
        size_(size),
        is_by_load_(problem.objective == CutObjective::max_load),
        graph_(
            make_cut_graph(problem.profile.graph, cut_costs(problem, speeds, size.share(problem)))),
        rules_{size.stages * problem.chunks_per_stage, is_by_load_, part_memory(problem.memory),
               micro_batches_held(problem, size), problem.recomputes} {}

  Trial run() && {
    if (!is_by_load_ && length(graph_.nodes) < rules_.parts) return {};
    cut_and_try_baselines();
    if (!best_) return {};
    // No mapping makes a plan fit, so such a size has lost to any rival that does.
    const bool has_rivals = !is_by_load_ && !(problem_.stages && problem_.replicas);
    if (options_.mapping == MappingKind::search && speeds_.devices == problem_.devices &&
        (verdicts_.at(*best_).fits || !has_rivals))
      map();
    trial_.is_load_exact = lightest_that_fits_ <= least_load_;
    const bool has_tried_all = options_.map.is_thorough && try_every_plan();
    trial_.is_exact = is_by_load_ ? trial_.is_load_exact : has_tried_all;

    trial_.plan = plan_of(*best_);
    trial_.verdict = verdicts_.at(*best_);
    for (const PartSums& part : sum_parts(graph_, best_->first))
      trial_.loads.emplace_back(part.load());
    trial_.method = std::ranges::find(cuts_.found, best_->first, &FoundCut::cut)->method;
    if (options_.map.is_thorough) list_candidates();
    return std::move(trial_);
  }

 private:
  using Choice = std::pair<Cut, Mapping>;

  /// What is left for tensors, and for one of a stage's chunks.
  [[nodiscard]] double part_memory(Bytes capacity) const {
    const MemoryOverheads& overheads = problem_.memory_overheads;
    const int chunks = problem_.schedule == ScheduleKind::dualpipe ? 2 : problem_.chunks_per_stage;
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
    std::vector<decltype(verdicts_)::iterator> fresh;
    for (const Choice& choice : choices) {
      if (const auto [entry, is_new] = verdicts_.try_emplace(choice); is_new)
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
    if (is_by_load_ && verdicts_.at(one).fits && verdicts_.at(other).fits) {
      const Load gain = heaviest_load(graph_, other.first) - heaviest_load(graph_, one.first);
      if (gain != 0) return gain > 0;
    }
    return verdicts_.at(one).beats(verdicts_.at(other));
  }

  /// Returns the best of these. Of equals, the earliest stays.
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

  [[nodiscard]] std::vector<Cut> contenders(const Cuts& cuts) const {
    std::vector<Cut> all;
    for (const FoundCut& found : cuts.found) {
      if (all.empty() || (options_.map.is_thorough && !is_by_load_)) all.push_back(found.cut);
    }
    return all;
  }

  [[nodiscard]] bool fits(const Cut& cut) const {
    return verdicts_.at({cut, baselines(cut).front()}).fits;
  }

  /// Returns the best of them.
  Choice take(const Cuts& cuts) {
    if (cuts.found.empty()) return {};
    const std::vector<Cut> tried = contenders(cuts);
    Choice own = consider(tried, baselines(tried.front()));
    for (const Cut& cut : tried) {
      if (fits(cut))
        lightest_that_fits_ = std::min(lightest_that_fits_, heaviest_load(graph_, cut));
    }
    // The best may still be of the cuts before.
    if (best_ == own) cuts_ = cuts;
    return own;
  }

  /// What no cut under their rules is lighter than. -1 if nothing is proved.
  static Load proved_load(const Cuts& cuts) {
    if (!cuts.is_exact) return -1;
    return cuts.found.empty() ? no_bound : cuts.found.front().load;
  }

  /// The partitioners give a stage's chunks equal shares of it, free nothing before the weight
  /// gradient, and count a tied weight twice. So their limit may rule out a cut that fits.
  [[nodiscard]] bool may_overestimate() const {
    const OperatorGraph& graph = problem_.profile.graph;
    return problem_.chunks_per_stage > 1 || problem_.schedule > ScheduleKind::zb_2p ||
           (is_zero_bubble(problem_.schedule) && graph.trains && !graph.memory_is_static) ||
           (is_by_load_ && graph.tie);
  }

  /// By the partitioners' count, of the fullest part.
  [[nodiscard]] double memory_of(const Cut& cut, const CutRules& rules) const {
    double most = 0;
    const std::vector<PartSums> parts = sum_parts(graph_, cut);
    for (int part = 0; part < length(parts); ++part)
      most = std::max(most, parts[part].memory(rules, part));
    return most;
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
      take(cuts);
      used = memory_of(cuts.found.front().cut, rules);
    }
  }

  /// Returns what it proves of the load, by the partitioners' count of memory.
  Load cut_within(CutRules rules) {
    if (may_overestimate()) cut_loosely(rules);
    Cuts cuts = find_cuts(graph_, rules, options_.cut);
    const Load proved = proved_load(cuts);
    if (cuts.found.empty() && lightest_that_fits_ == no_bound && rules.parts == rules_.parts)
      take(find_oversized_cuts(graph_, rules, options_.cut));
    for (int retry = 0; !cuts.found.empty(); ++retry) {
      const Choice own = take(cuts);
      const Verdict& verdict = verdicts_.at(own);
      if (verdict.fits || retry == most_retries) break;
      const double excess = part_memory(verdict.memory) - part_memory(problem_.memory);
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
      if (graph_.total_time() / size.stages >= lightest_that_fits_) break;
      std::vector<int> held = micro_batches_held(problem_, size);
      if (std::equal(held.begin(), held.end(), rules.held.begin())) continue;
      rules.parts = size.stages;
      rules.held = std::move(held);
      proved = std::min(proved, cut_within(rules));
    }
    return proved;
  }

  /// First without a limit on memory, which often doesn't bind.
  void cut_and_try_baselines() {
    CutRules unlimited = rules_;
    unlimited.memory = std::numeric_limits<double>::infinity();
    const Cuts cuts = find_cuts(graph_, unlimited, options_.cut);
    if (!cuts.found.empty()) {
      take(cuts);
      least_load_ = proved_load(cuts);
      const bool may_prove_more = is_by_load_ && !cuts.is_exact &&
                                  memory_of(Cut(graph_.nodes.size()), rules_) > rules_.memory;
      const auto fits_too = [&](const Cut& cut) { return fits(cut); };
      if (!may_prove_more && std::ranges::all_of(contenders(cuts), fits_too)) return;
    }
    Load proved = cut_within(rules_);
    if (is_by_load_ && !problem_.profile.graph.memory_is_static)
      proved = std::min(proved, cut_into_fewer_stages());
    if (!may_overestimate() && proved != no_bound) least_load_ = std::max(least_load_, proved);
  }

  void map() {
    const Choice start = best_.value_or(Choice());
    const Traffic traffic = traffic_of(lower_plan(problem_, plan_of(start), false).program, {});
    const Mappings mappings = map_ranks(traffic, speeds_, baselines(start.first), options_.map);
    consider({start.first}, mappings.found);
    consider(contenders(cuts_), {best_.value_or(start).second});
    trial_.is_mapping_exact = mappings.is_exact;
    trial_.mapping_time = mappings.time_taken;
  }

  /// They all hang on one switch, at equal speeds.
  [[nodiscard]] bool are_devices_alike() const {
    const Fabric& fabric = problem_.interconnect.fabric;
    const bool is_one_domain =
        fabric.wiring == Wiring::switched && problem_.devices <= fabric.domain_size;
    return speeds_.devices == problem_.devices && speeds_.is_uniform() && !fabric.switches &&
           (fabric.domain_size == 1 || is_one_domain);
  }

  /// Simulates every cut under every mapping, and returns true. If that is too much, it tries
  /// either kind alone.
  bool try_every_plan() {
    const auto best = [&] { return best_.value_or(Choice()); };
    const std::int64_t passes = std::int64_t{size_.replicas} * size_.micro_batches * rules_.parts;
    const std::int64_t most = enumeration_work / (length(graph_.node_of) + passes);
    const std::vector<Cut> cuts = !is_by_load_ && options_.cut.method <= Method::exact
                                      ? every_cut(graph_, rules_.parts, most)
                                      : std::vector<Cut>();
    const std::vector<Mapping> mappings =
        options_.mapping != MappingKind::search || are_devices_alike()
            ? std::vector<Mapping>(1, best().second)
            : every_mapping(length(best().second), problem_.devices, most);
    const std::int64_t plans = std::int64_t{length(cuts)} * length(mappings);
    const bool tries_all = plans > 0 && plans <= std::max<std::int64_t>(most, 1);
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
      const Trial::Candidate own{found.method, Duration(found.load), verdicts_.at(choice)};
      Trial::Candidate& known = by_method.try_emplace(found.method, own).first->second;
      if (!is_by_load_ && own.verdict.beats(known.verdict)) known = own;
    }
    for (const auto& entry : by_method) trial_.candidates.push_back(entry.second);
  }

  const PartitionProblem& problem_;
  const DeviceSpeeds& speeds_;
  const TrialOptions& options_;
  PipelineSize size_;
  bool is_by_load_;
  CutGraph graph_;
  CutRules rules_;
  Cuts cuts_;
  /// No cut that fits is lighter than the first. The second is of those that the engine has run.
  Load least_load_ = -1;
  Load lightest_that_fits_ = no_bound;
  std::map<Choice, Verdict> verdicts_;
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
  return {share, speeds.typical_bandwidth(), problem.recomputes,
          problem.objective == CutObjective::max_load};
}

Trial try_size(const PartitionProblem& problem, const DeviceSpeeds& speeds,
               const PipelineSize& size, const TrialOptions& options) {
  return SizeTrial(problem, speeds, size, options).run();
}

}  // namespace stepcast::partition
