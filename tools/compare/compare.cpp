#include "tools/compare/compare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/lists.h"
#include "core/parallel.h"
#include "tools/search/bounds/pass_cache.h"

namespace stepcast {
namespace {

Totals totals_of(const ClusterOption& option) {
  Totals totals{.devices = option.devices};
  int idle = 0;
  for (const PlannedJob& job : option.jobs) {
    totals.days += job.run.days;
    if (job.run.cost) totals.cost = totals.cost.value_or(0) + *job.run.cost;
    totals.device_cost += job.run.device_cost;
    totals.energy_cost += job.run.energy_cost;
    idle = std::max(idle, job.run.idle_devices);
  }
  const Settings& settings = option.entry->settings();
  if (const std::optional<double> price = outlay_of_device(settings)) {
    (settings.has("cluster.price_per_device") ? totals.capital : totals.lease) =
        *price * (option.devices + idle);
  }
  if (const std::optional<double> watts = watts_with_overhead(settings))
    totals.watts = *watts * option.devices;
  return totals;
}

ClusterOption unsearched_option(const Study& study, const ClusterCase& entry) {
  ClusterOption option{.entry = &entry, .error = entry.error};
  for (const JobCase& job : entry.jobs) {
    const SearchSpace space(job.settings, study.search());
    option.devices = space.devices();
    for (const std::string& key : space.fixed_keys()) {
      if (!contains(option.fixed_keys, key)) option.fixed_keys.push_back(key);
    }
  }
  return option;
}

ClusterOption option_of(const Study& study, const ClusterCase& entry, const Goal& goal,
                        const SearchOptions& options, SavedSearches& searches) {
  ClusterOption option = unsearched_option(study, entry);
  if (!entry.error.empty()) return option;
  for (const JobCase& job : entry.jobs) {
    JobResult result = searches.search(job.settings, options);
    if (!result.best) {
      if (!result.error.empty())
        option.error = (job.name.empty() ? "" : "in the job '" + job.name + "', ") + result.error;
      option.unfit_job = job.name;
      option.devices_that_fit = result.devices_that_fit;
      option.jobs.clear();
      return option;
    }
    const TrainingRun run =
        plan_training_run(result.best->scenario, result.best->prediction.mean_step_seconds())
            .value();
    option.jobs.push_back({&job, std::move(*result.best), run});
  }
  option.totals = totals_of(option);
  option.meets_goal = goal.is_met_by(option.totals);
  return option;
}

void require_a_legal_option(const std::vector<ClusterOption>& options) {
  std::vector<std::string> causes;
  for (const ClusterOption& option : options) {
    if (option.error.empty()) return;
    causes.push_back(fmt::format("'{}', {}", option.name(), option.error));
  }
  throw InputError(options.front().entry->contender->cluster.where,
                   fmt::format("for {}", fmt::join(causes, "\nFor ")));
}

auto rank_of(const ClusterOption& option, const Goal& goal) {
  return std::tuple(!option.error.empty(), option.jobs.empty(), goal.rank(option.totals));
}

/// If money matters, a slower layout may be better because it pays for no idle devices. A purchase
/// has none to spare.
ClusterOption best_option(const Study& study, ClusterCase& entry, const Goal& goal,
                          SearchOptions own, SavedSearches& searches) {
  own.allows_idle_devices = !entry.purchase;
  ClusterOption fastest = option_of(study, entry, goal, own, searches);
  int used = 0;
  for (const PlannedJob& job : fastest.jobs)
    used = std::max(used, job.layout.scenario.job.layout.mesh().ranks());
  if (used > 0 && shrink_purchase(entry, used))
    fastest = option_of(study, entry, goal, own, searches);
  const bool money_matters =
      fastest.totals.cost && (goal.deadline_days || goal.budget || goal.capital);
  const auto idles = [](const PlannedJob& job) { return job.run.idle_devices > 0; };
  if (!money_matters || std::ranges::none_of(fastest.jobs, idles)) return fastest;
  own.allows_idle_devices = false;
  ClusterOption without_idle = option_of(study, entry, goal, own, searches);
  return std::move(rank_of(without_idle, goal) < rank_of(fastest, goal) ? without_idle : fastest);
}

}  // namespace

std::string ClusterOption::label() const {
  return fmt::format("{} x {}", with_commas(devices), name());
}

const PlannedJob& ClusterOption::longest_job() const {
  return *std::ranges::max_element(jobs, {}, [](const PlannedJob& job) { return job.run.days; });
}

std::vector<ClusterOption> compare(const Study& study, std::vector<ClusterCase>& cases,
                                   const SearchOptions& options, SavedSearches& searches) {
  const Goal goal = read_goal(cases.front().settings());
  std::vector<ClusterOption> all;
  all.reserve(cases.size());
  // Bad input shows before any search has begun.
  for (const ClusterCase& entry : cases) all.push_back(unsearched_option(study, entry));
  PassCache passes;
  const SearchOptions of_each{
      .top = 1, .exhaustive = options.exhaustive, .jobs = options.jobs, .passes = &passes};
  const auto search_one = [&](int index) {
    all[index] = best_option(study, cases[index], goal, of_each, searches);
  };
  for_each_index(length(cases), search_one, options.jobs, "options");
  require_a_legal_option(all);
  std::ranges::stable_sort(all, {},
                           [&](const ClusterOption& option) { return rank_of(option, goal); });
  const auto error_of = [](const ClusterOption& option) {
    return option.longest_job().layout.scenario.error_estimate.time_error;
  };
  for (ClusterOption& option : all) {
    if (!option.meets_goal) break;
    const double error = std::max(error_of(option), error_of(all.front()));
    option.ties_with_best =
        goal.score(option.totals) <= goal.score(all.front().totals) * (1 + error);
  }
  return all;
}

}  // namespace stepcast
