#include "tools/compare/compare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/quantity.h"

namespace stepcast {
namespace {

Goal read_goal(const Settings& settings) {
  Goal goal;
  if (settings.has("training.deadline"))
    goal.deadline_days = parse_period(settings.text("training.deadline")) / seconds_per_day;
  if (settings.has("training.budget"))
    goal.budget = static_cast<double>(parse_count(settings.text("training.budget")));
  return goal;
}

/// One cluster at one size, before its search.
struct ClusterCase {
  const ComparedCluster* contender = nullptr;
  Settings settings;
};

std::vector<ClusterCase> list_cases(const Study& study) {
  if (study.compare().empty()) {
    throw InputError({study.source()},
                     "there is nothing under `compare:`. List the clusters there, as in compare: "
                     "[{name: h100, base: dgx-h100, devices: [256, 512]}].");
  }
  std::vector<ClusterCase> cases;
  for (const ComparedCluster& contender : study.compare()) {
    if (contender.sizes.empty())
      cases.push_back({&contender, study.settings({&contender.cluster})});
    for (const Choice& size : contender.sizes)
      cases.push_back({&contender, study.settings({&contender.cluster, &size})});
  }
  for (ClusterCase& entry : cases) entry.settings.set("name", entry.contender->name);
  return cases;
}

/// Reports an error's cause at the cluster's place in the config.
InputError error_of(const Study& study, const ClusterCase& entry, const InputError& error) {
  return {entry.contender->cluster.where,
          fmt::format("for '{}', {}", entry.contender->name, study.cause_of(error))};
}

/// Refuses what can be refused before any search has run.
void check(const Study& study, const ClusterCase& entry, const Goal& goal,
           bool others_have_prices) {
  const Settings& settings = entry.settings;
  const auto require = [&](bool holds, std::string_view key, std::string_view why) {
    if (holds || settings.has(key)) return;
    throw InputError(entry.contender->cluster.where,
                     fmt::format("'{}' has no {}{}. Add it.", entry.contender->name,
                                 key.substr(key.find('.') + 1), why));
  };
  require(settings.has("parallel.dp"), "cluster.devices", "");
  require(!goal.budget, "cluster.price_per_device_hour", ", which training.budget needs");
  require(!goal.deadline_days || !others_have_prices, "cluster.price_per_device_hour",
          ", so the cheapest option can't be named");
  if (!settings.has("training.tokens")) {
    throw InputError({settings.source()},
                     "training.tokens is missing. Add it under `training:`, as in tokens: 15T.");
  }
  try {
    const SearchSpace searchable(settings, study.search());
  } catch (const InputError& error) {
    throw error_of(study, entry, error);
  }
}

/// A fabric without a price would win against those with one.
void check_fabric_prices(const std::vector<ClusterCase>& cases) {
  const auto is_priced = [](const ClusterCase& entry) {
    return entry.settings.has("cluster.scale_out.price_per_switch_hour") ||
           entry.settings.has("cluster.scale_out.price_per_cable_hour");
  };
  const auto free = std::ranges::find_if_not(cases, is_priced);
  if (free == cases.end() || std::ranges::none_of(cases, is_priced)) return;
  throw InputError(free->contender->cluster.where,
                   fmt::format("'{}' has no scale_out.price_per_switch_hour, but another cluster's "
                               "fabric has a price. Add it, as 0 if need be.",
                               free->contender->name));
}

ClusterOption option_of(const Study& study, const ClusterCase& entry, const Goal& goal,
                        const SearchOptions& options) {
  const SearchSpace space(entry.settings, study.search());
  ClusterOption option{entry.contender->name, space.devices(), space.fixed_keys()};
  SearchResult result;
  try {
    result = search(study, entry.settings, options);
  } catch (const InputError& error) {
    option.error = study.cause_of(error);
    return option;
  }
  if (result.best.empty()) {
    if (options.allows_idle_devices)
      option.devices_that_fit =
          devices_that_fit(study, entry.settings, option.devices, options.jobs);
    return option;
  }
  option.best = std::move(result.best.front());
  option.run =
      plan_training_run(option.best->scenario, option.best->prediction.step_seconds).value();
  option.meets_goal = (!goal.deadline_days || option.run.days <= *goal.deadline_days) &&
                      (!goal.budget || option.run.cost <= *goal.budget);
  return option;
}

void require_a_legal_option(const ClusterCase& first, const std::vector<ClusterOption>& options) {
  std::vector<std::string> causes;
  for (const ClusterOption& option : options) {
    if (option.error.empty()) return;
    causes.push_back(fmt::format("'{}', {}", option.name, option.error));
  }
  throw InputError(first.contender->cluster.where,
                   fmt::format("for {}", fmt::join(causes, "\nFor ")));
}

/// Lower is better. Options that miss the goal are scored by how far they miss it.
double score(const ClusterOption& option, const Goal& goal) {
  const TrainingRun& run = option.run;
  if (!option.best) return 0;
  if (option.meets_goal) return goal.deadline_days ? run.cost.value_or(run.days) : run.days;
  return std::max(goal.deadline_days ? run.days / *goal.deadline_days : 0,
                  goal.budget ? *run.cost / *goal.budget : 0);
}

/// A sort key, in the order of `ClusterComparison::options`.
auto rank_of(const ClusterOption& option, const Goal& goal) {
  return std::tuple(!option.error.empty(), !option.best, !option.meets_goal, score(option, goal),
                    option.run.days, option.run.cost);
}

/// If cost matters, a slower layout may be better because it pays for no idle devices.
ClusterOption best_option(const Study& study, const ClusterCase& entry, const Goal& goal,
                          const SearchOptions& options) {
  SearchOptions own{.top = 1, .exhaustive = options.exhaustive, .jobs = options.jobs};
  ClusterOption fastest = option_of(study, entry, goal, own);
  const bool cost_matters = fastest.run.cost && (goal.deadline_days || goal.budget);
  if (!cost_matters || fastest.run.idle_devices == 0) return fastest;
  own.allows_idle_devices = false;
  ClusterOption without_idle = option_of(study, entry, goal, own);
  return std::move(rank_of(without_idle, goal) < rank_of(fastest, goal) ? without_idle : fastest);
}

}  // namespace

ClusterComparison compare(const Study& study, const SearchOptions& options) {
  const std::vector<ClusterCase> cases = list_cases(study);
  ClusterComparison comparison{read_goal(cases.front().settings)};
  const Goal& goal = comparison.goal;
  const bool has_prices = std::ranges::any_of(cases, [](const ClusterCase& entry) {
    return entry.settings.has("cluster.price_per_device_hour");
  });
  for (const ClusterCase& entry : cases) check(study, entry, goal, has_prices);
  check_fabric_prices(cases);

  std::vector<ClusterOption>& all = comparison.options;
  if (options.progress) options.progress(0, length(cases));
  for (int index = 0; index < length(cases); ++index) {
    all.push_back(best_option(study, cases[index], goal, options));
    if (options.progress) options.progress(index + 1, length(cases));
  }
  require_a_legal_option(cases.front(), all);
  std::ranges::stable_sort(all, {},
                           [&](const ClusterOption& option) { return rank_of(option, goal); });
  for (ClusterOption& option : all) {
    if (!option.meets_goal) break;
    const double error = std::max(option.best->scenario.error_estimate.time_error,
                                  all.front().best->scenario.error_estimate.time_error);
    option.ties_with_best = score(option, goal) <= score(all.front(), goal) * (1 + error);
  }
  return comparison;
}

}  // namespace stepcast
