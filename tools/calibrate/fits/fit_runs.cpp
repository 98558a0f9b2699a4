#include "tools/calibrate/fits/fit_runs.h"

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "tools/calibrate/fits/run_keys.h"
#include "tools/calibrate/fits/surrogate.h"

namespace stepcast {
namespace {

using Values = std::vector<double>;

/// A suite's runs share a cluster and a software version, and so count as at most this many.
constexpr double independent_runs = 16;
/// However few the runs are, together they count as this many, and so outweigh the priors.
constexpr double min_runs = 4;
/// Against the priors of the presets. The errors on left-out models are least around this weight.
constexpr double preset_run_weight = 1.5;
/// An error that all of a site's runs share is attributed to its kernels' speeds.
constexpr double site_speed_spread = 0.15;
/// A run that fitted in memory should be predicted to fit by this margin, and one that didn't to
/// miss by it.
constexpr double verdict_margin = 0.01;
/// That a run fitted is proof, whereas one may have run out of memory for a cause that no row
/// shows.
constexpr double weight_of_fitting = 8;

/// A verdict that is further off than this has another cause than the allocator. The presets start
/// from defaults, and so allow twice as much.
constexpr double max_verdict_error = 0.1;

/// Runs correct only what depends on a long, steady load, and that only a little.
double correction_of_timings(std::string_view key) {
  constexpr double spread = 0.06;
  // A benchmark has the network to itself.
  if (key == "cluster.scale_out.efficiency") return spread / 2;
  return key.ends_with("sustained_rate") || key.ends_with("fp8_speed") ||
                 key.ends_with("attention_efficiency") || key.ends_with("flash2_speed")
             ? spread
             : 0;
}

/// Runs can't tell slow software from a slow device, so one of the two keys stays fixed: the
/// device's if it has been measured, and otherwise the software's.
const char* fixed_matmul_key(const OwnedRun& run, const Scenario& scenario, const Costs& costs) {
  constexpr const char* of_device = "cluster.device.sustained_rate";
  return scenario.error_estimate.evidence != Evidence::none ||
                 costs.is_fitted(run.owners, of_device)
             ? of_device
             : "software.matmul_speed";
}

/// Hardware keys decide comparisons between clusters and layouts, so they must not absorb other
/// errors.
void adapt_to_site(std::string_view key, const Settings& settings, Unknown& unknown) {
  if (key.ends_with("_speed") || key.ends_with("sustained_rate")) {
    unknown.spread = std::max(unknown.spread, site_speed_spread);
  } else {
    unknown.identification = key.starts_with("cluster.") ? Identification::from_all_parameters
                                                         : Identification::from_free_parameters;
  }
  if (key == "cluster.device.fp8_speed")
    unknown.identification = Identification::from_free_parameters;
  // Overlap hides a network until it is slow enough.
  if (key == "cluster.scale_out.efficiency") unknown.needs_scan = true;
  // Matmuls in training can't be faster than in a short burst.
  if (key == "software.matmul_speed") {
    unknown.most =
        std::min(unknown.most,
                 std::max(unknown.prior, 1 / settings.number("cluster.device.sustained_rate")));
  }
}

/// What decides a run's memory figures, apart from the software's overheads.
struct Footprints {
  std::vector<Bytes> live;
  std::vector<BlockSizes> sizes;
  Bytes capacity;
};

Values memory_errors(const MeasuredRun& run, const Footprints& stages,
                     const MemoryOverheads& overheads, double farthest) {
  std::vector<Bytes> reserved(stages.live.size());
  for (int stage = 0; stage < length(reserved); ++stage)
    reserved[stage] = reserved_memory(stages.live[stage], stages.sizes[stage], overheads);
  const Bytes most = std::ranges::max(reserved);
  const double excess = std::log(in_gib(most + overheads.runtime) / in_gib(stages.capacity));
  Values errors{run.fits ? weight_of_fitting * std::clamp(excess + verdict_margin, 0.0, farthest)
                         : std::clamp(excess - verdict_margin, -farthest, 0.0)};
  if (run.reserved_gib) {
    const std::optional<int> stage = measured_stage(run, length(reserved));
    errors.push_back(std::log(in_gib(stage ? reserved[*stage] : most) / *run.reserved_gib));
  }
  if (run.total_gib) {
    const std::optional<int> stage = measured_stage(run, length(reserved));
    const Bytes total = (stage ? reserved[*stage] : most) + overheads.runtime;
    errors.push_back(std::log(in_gib(total) / *run.total_gib));
  }
  return errors;
}

}  // namespace

RunFit::RunFit(std::vector<OwnedRun> runs, bool one_site, Costs& costs)
    : runs_(std::move(runs)),
      costs_(costs),
      before_(runs_.size()),
      times_{Unknowns(costs, correction_of_timings)},
      memory_{Unknowns(costs)} {
  find_unknowns(one_site);
  times_.unknowns.add_followers();
  for_each_index(length(runs_), [&](int index) {
    before_[index] = compare_run(*runs_[index].run, settings(index));
    if (!before_[index].refusal.empty()) throw InputError(before_[index].refusal);
  });
  fit_times(one_site);
  fit_memory(one_site ? max_verdict_error : 2 * max_verdict_error);
}

Settings RunFit::settings(int run) const {
  return costs_.applied(runs_[run].run->settings, runs_[run].owners);
}

void RunFit::find_unknowns(bool one_site) {
  for (const auto& [run, owners] : runs_) {
    const Scenario scenario =
        at_location(run->where, [&, own = run] { return read_scenario(own->settings); });
    if (scenario.error_estimate.evidence == Evidence::ideal) {
      throw InputError(
          run->where,
          "its software runs at peak rates, which leaves nothing to fit. Name another.");
    }
    std::vector<int>& of_time = times_.indices.emplace_back();
    for (const auto& [key, spread] : time_keys(scenario, one_site)) {
      // A site's timings measure a key directly, where its runs could only infer it.
      if (!run->step_seconds || (one_site && costs_.is_fitted(owners, key))) continue;
      if (one_site && std::string_view(key) == fixed_matmul_key({run, owners}, scenario, costs_))
        continue;
      of_time.push_back(times_.unknowns.key(owners, key, run->settings, spread));
      if (one_site)
        adapt_to_site(key, costs_.applied(run->settings, owners),
                      times_.unknowns.at(of_time.back()));
    }
    std::vector<int>& of_memory = memory_.indices.emplace_back();
    // A site's reserved memory goes to the slack first, and its verdicts to the runtime.
    for (const auto& [key, identification] :
         {std::pair{"software.allocator_slack", Identification::none},
          {"software.allocator_spare_blocks", Identification::from_free_parameters},
          {"software.allocator_tp_buffers", Identification::from_free_parameters},
          {"software.runtime_memory", Identification::none}}) {
      of_memory.push_back(memory_.unknowns.key(owners, key, run->settings));
      if (one_site) memory_.unknowns.at(of_memory.back()).identification = identification;
    }
  }
}

Values RunFit::weights() const {
  std::map<std::string, int> sizes;
  for (const OwnedRun& each : runs_) ++sizes[each.run->suite];
  Values all;
  for (const OwnedRun& each : runs_)
    all.push_back(std::min(std::max(1.0, min_runs / length(runs_)),
                           independent_runs / sizes.at(each.run->suite)));
  return all;
}

void RunFit::fit_times(bool one_site) {
  const Values weight = weights();
  std::vector<Term> terms;
  for (int index = 0; index < length(runs_); ++index) {
    const auto errors = [this, index, base = settings(index)](const Values& values) -> Values {
      const std::optional<double> measured = runs_[index].run->step_seconds;
      if (!measured) return {};
      const Scenario scenario =
          read_scenario(times_.unknowns.applied(base, times_.indices[index], values));
      return {std::log(simulate(scenario, {}, &lowerings_).step_seconds / *measured)};
    };
    terms.push_back(
        {times_.indices[index], errors, weight[index] * (one_site ? 1 : preset_run_weight)});
  }
  if (one_site) {
    times_.solver = std::make_unique<Solver>(times_.unknowns.all(), std::move(terms));
  } else {
    // The priors don't depend on today's presets, but those are likely to be near the solution.
    Values start;
    for (const Unknown& unknown : times_.unknowns.all()) start.push_back(unknown.prior);
    for (int index = 0; index < length(runs_); ++index)
      times_.unknowns.read(runs_[index].run->settings, times_.indices[index], start);
    times_.solver = solver_on_surrogates(times_.unknowns.all(), terms, start);
  }
  times_.unknowns.keep(solve_identifiable(*times_.solver, {}, true));
}

void RunFit::fit_memory(double farthest) {
  const Values weight = weights();
  std::vector<Term> terms(runs_.size());
  for_each_index(length(runs_), [&](int index) {
    const Scenario scenario = read_scenario(settings(index));
    const Prediction prediction = simulate(scenario);
    Footprints stages{{},
                      block_sizes(scenario.job, prediction.step),
                      scenario.device_of(prediction.fullest_stage).memory};
    for (const Usage& stage : prediction.stages)
      stages.live.push_back(stage.memory.live.use.total());
    const auto errors = [this, index, stages, farthest](const Values& values) {
      const Settings overheads = memory_.unknowns.applied({}, memory_.indices[index], values);
      return memory_errors(*runs_[index].run, stages, overheads.read<MemoryOverheads>(), farthest);
    };
    terms[index] = {memory_.indices[index], errors, weight[index]};
  });
  memory_.solver = std::make_unique<Solver>(memory_.unknowns.all(), std::move(terms));
  memory_.unknowns.keep(solve_identifiable(*memory_.solver, {}, true));
}

std::vector<Settings> RunFit::without(const std::vector<int>& left_out) const {
  std::vector<bool> is_left_out(runs_.size());
  std::vector<Settings> all;
  for (const int index : left_out) {
    is_left_out[index] = true;
    all.push_back(settings(index));
  }
  for (const Part* part : {&times_, &memory_}) {
    const Values values = solve_identifiable(*part->solver, is_left_out, true).values;
    for (int place = 0; place < length(left_out); ++place)
      all[place] = part->unknowns.applied(all[place], part->indices[left_out[place]], values);
  }
  return all;
}

}  // namespace stepcast
