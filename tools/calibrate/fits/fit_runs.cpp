#include "tools/calibrate/fits/fit_runs.h"

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "tools/calibrate/fits/surrogate.h"
#include "scenario/config/read_framework.h"

namespace stepcast {
namespace {

using Values = std::vector<double>;

/// A suite's runs share a cluster and a software version, and so count as at most this many.
const double independent_runs = getenv("IR") ? atof(getenv("IR")) : 16;
/// However few the runs are, together they count as this many, and so outweigh the priors.
constexpr double min_runs = 4;
/// An error that all of a site's runs share is attributed to its kernels' speeds.
constexpr double site_speed_spread = 0.15;
/// A run that fitted in memory should be predicted to fit by this margin, and one that didn't to
/// miss by it.
constexpr double verdict_margin = 0.01;
/// A wrong verdict matters more than a figure that is as far off.
constexpr double verdict_weight = 3;

/// A verdict that is further off than this has another cause than the allocator.
constexpr double max_verdict_error = 0.1;

struct FreeKey {
  const char* key;
  std::optional<double> spread;
};

std::vector<FreeKey> applying(std::initializer_list<std::pair<bool, FreeKey>> keys) {
  std::vector<FreeKey> chosen;
  for (const auto& [applies, key] : keys) {
    if (applies) chosen.push_back(key);
  }
  return chosen;
}

bool has_attention_kernel(const Job& job) { return job.framework.attention == AttentionKernel::flash; }

/// The software's keys that this run's time depends on.
std::vector<FreeKey> software_time_keys(const Scenario& scenario, bool one_site) {
  const Job& job = scenario.job;
  const Settings& settings = scenario.settings;
  const bool launches = scenario.runtime.launch_cost > Duration();
  const bool has_experts = job.model.has_experts();
  const ExpertMatmul experts = job.framework.experts.matmul;
  const bool is_triton = same_name(settings.text("software.attention"), "triton");
  return applying({
      {true, {"software.matmul_speed"}},
      {true, {"software.elementwise_speed"}},
      {launches, {"software.launch_cost"}},
      {launches, {"software.pass_overhead"}},
      {!graphs_whole_step(settings), {"software.step_overhead"}},
      {is_triton, {"software.triton_speed"}},
      {!is_triton && has_attention_kernel(job), {"software.flash_speed"}},
      {launches && has_experts && experts == ExpertMatmul::grouped, {"software.batched_launch_cost"}},
      {has_experts && (experts == ExpertMatmul::grouped || experts == ExpertMatmul::fused),
       {"software.grouped_speed"}},
      {has_experts, {"software.routing_speed"}},
      {has_experts && experts != ExpertMatmul::dense && !one_site, {"software.routed_row_cost"}},
      {job.model.has_scans(), {"software.scan_speed"}},
      {job.layout.mesh().ranks() > 1, {"software.overlap_slowdown"}},
  });
}

/// The hardware's keys that this run's time depends on, and that runs can tell about.
std::vector<FreeKey> hardware_time_keys(const Scenario& scenario, bool one_site) {
  const Job& job = scenario.job;
  const int ranks = job.layout.mesh().ranks();
  const int domain = scenario.interconnect.fabric.domain_size;
  const bool has_flash = !one_site && has_attention_kernel(job);
  return applying({
      {true, {"cluster.device.sustained_rate"}},
      {!one_site, {"cluster.device.matmul_efficiency"}},
      {job.training.recipe.has_value(), {"cluster.device.fp8_speed"}},
      {job.training.matmul_type() == DataType::fp4, {"cluster.device.fp4_speed"}},
      {has_flash, {"cluster.device.attention_efficiency"}},
      {has_flash, {"cluster.device.attention_softmax"}},
      {has_flash, {"cluster.device.attention_backward_speed"}},
      {!one_site && ranks > domain && scenario.settings.has("cluster.scale_up.wraps_every"), {"cluster.scale_out.speed_spread"}},
      {has_flash && runs_flash2(scenario.settings), {"cluster.device.flash2_speed"}},
      {!one_site, {"cluster.device.stream_efficiency", 0.1}},
      {!one_site && scenario.runtime.launch_cost > Duration(), {"cluster.device.host_speed"}},
      {ranks > 1, {"cluster.device.speed_spread"}},
      {one_site, {"cluster.device.kernel_overhead", 1}},
      {ranks > 1 && domain > 1, {"cluster.scale_up.efficiency", 0.15}},
      {ranks > domain, {"cluster.scale_out.efficiency", one_site ? std::nullopt : std::optional(0.3)}},
  });
}

std::vector<FreeKey> time_keys(const Scenario& scenario, bool one_site) {
  std::vector<FreeKey> keys = hardware_time_keys(scenario, one_site);
  std::ranges::copy(software_time_keys(scenario, one_site), std::back_inserter(keys));
  return keys;
}

/// Runs correct only what depends on a long, steady load, and that only a little.
double correction_of_timings(std::string_view key) {
  constexpr double spread = 0.06;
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
  Values errors{verdict_weight * (run.fits ? std::clamp(excess + verdict_margin, 0.0, farthest)
                         : std::clamp(excess - verdict_margin, -farthest, 0.0))};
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
  fit_memory(max_verdict_error);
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
                           independent_runs / sizes.at(each.run->suite)) * (getenv("WS") ? atof(getenv("WS")) : 1));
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
    terms.push_back({times_.indices[index], errors, weight[index]});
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
