#include "tools/calibrate/validation/runs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "core/statistics.h"

namespace stepcast {
namespace {

constexpr int smallest_sweep = 8;

using Group = std::vector<const Comparison*>;

/// The mean of `figure` over the items that have one.
template <class Items, class Figure>
std::optional<double> mean_of(const Items& items, Figure figure) {
  std::vector<double> values;
  for (const auto& item : items) {
    if (const std::optional<double> value = figure(item)) values.push_back(*value);
  }
  return values.empty() ? std::nullopt : std::optional(mean(values));
}

std::optional<double> magnitude(std::optional<double> error) {
  return error ? std::optional(std::abs(*error)) : std::nullopt;
}

Score score_suite(const Group& group) {
  using One = const Comparison*;
  return {length(group),
          mean_of(group, [](One one) { return magnitude(one->time_error()); }),
          mean_of(group, [](One one) { return one->time_error(); }),
          mean_of(group,
                  [](One one) -> std::optional<double> {
                    if (!one->run->step_seconds) return std::nullopt;
                    return one->step_range.holds(*one->run->step_seconds) ? 1 : 0;
                  }),
          mean_of(group, [](One one) { return magnitude(one->memory_error()); }),
          mean_of(group, [](One one) { return one->fits == one->run->fits ? 1.0 : 0.0; }),
          mean_of(group, [](One one) { return magnitude(one->allocated_error()); })};
}

double regret_of(const Group& sweep) {
  const auto measured = [](const Comparison* one) { return one->run->step_seconds.value_or(0); };
  // Among layouts that tie in the prediction, the one that really ran slowest counts.
  const Comparison* chosen = std::ranges::min(sweep, {}, [&](const Comparison* one) {
    return std::pair(one->step_seconds, -measured(one));
  });
  return measured(chosen) / measured(std::ranges::min(sweep, {}, measured)) - 1;
}

Score mean_score(const std::map<std::string, Score>& scores) {
  Score mean;
  for (const auto& entry : scores) mean.runs += entry.second.runs;
  for (const auto figure : {&Score::time_error, &Score::time_bias, &Score::within_range,
                            &Score::memory_error, &Score::right_verdicts, &Score::allocated_error})
    mean.*figure = mean_of(scores, [&](const auto& entry) { return entry.second.*figure; });
  return mean;
}

/// Runs that agree in this did the same work, though perhaps at other scales and in other layouts.
std::vector<std::string> work_of(const MeasuredRun& run) {
  std::vector work{run.suite, run.release};
  for (const char* key :
       {"name", "training.seq_len", "training.precision", "training.lora_targets"})
    work.push_back(run.settings.has(key) ? run.settings.text(key) : "");
  return work;
}

Bytes memory_of_kind(const PeakMemory& peak, std::string_view kind) {
  if (kind == "allocated") return peak.live.use.total();
  return kind == "reserved" ? peak.reserved : peak.total;
}

}  // namespace

std::optional<double> Comparison::time_error() const {
  if (!run->step_seconds || !refusal.empty()) return std::nullopt;
  return step_seconds / *run->step_seconds - 1;
}

std::optional<double> Comparison::memory_error() const {
  const std::optional<double> measured = measured_memory_gib();
  return measured && refusal.empty() ? std::optional(memory_gib / *measured - 1) : std::nullopt;
}

std::optional<double> Comparison::allocated_error() const {
  if (!run->allocated_gib || !refusal.empty()) return std::nullopt;
  return allocated_gib / *run->allocated_gib - 1;
}

std::optional<int> measured_stage(const MeasuredRun& run, int stages) {
  if (run.memory_stage.value_or(0) < stages) return run.memory_stage;
  throw InputError(run.where, fmt::format("measured.memory_stage is {}, but the last stage is {}.",
                                          run.memory_stage.value_or(0), stages - 1));
}

Comparison compare_run(const MeasuredRun& run, const Settings& settings) {
  try {
    const Scenario scenario = read_scenario(settings);
    const Prediction prediction = simulate(scenario);
    const std::optional<int> stage = measured_stage(run, length(prediction.stages));
    const PeakMemory& peak = (stage ? prediction.stages[*stage] : prediction.overall).memory;
    return {&run,
            "",
            prediction.step_seconds,
            Range::around(prediction.step_seconds, scenario.error_estimate.time_error),
            in_gib(memory_of_kind(peak, Comparison{&run}.memory_kind())),
            prediction.fits,
            in_gib(peak.live.use.total())};
  } catch (const InputError& error) {
    return {&run, error.placed_at(run.where).what()};
  }
}

std::vector<std::pair<double, double>> errors_on_same_work(
    const std::vector<Comparison>& comparisons) {
  std::map<std::vector<std::string>, std::vector<std::pair<std::string, double>>> earlier;
  std::vector<std::pair<double, double>> pairs;
  for (const Comparison& one : comparisons) {
    const std::optional<double> error = one.time_error();
    // Without a name, nothing says that two runs are of one model.
    if (!error || !one.run->settings.has("name")) continue;
    const std::string& cluster = one.run->settings.text("cluster.name");
    auto& alike = earlier[work_of(*one.run)];
    for (const auto& [other_cluster, other] : alike) {
      if (other_cluster != cluster) pairs.emplace_back(std::minmax(*error, other));
    }
    alike.emplace_back(cluster, *error);
  }
  return pairs;
}

Validation score(std::vector<Comparison> comparisons) {
  Validation validation{std::move(comparisons)};
  std::map<std::string, Group> suites;
  std::map<std::string, Group> groups;
  std::map<std::string, Group> sweeps;
  for (const Comparison& one : validation.comparisons) {
    if (!one.refusal.empty()) {
      ++validation.refused;
      continue;
    }
    suites[one.run->suite].push_back(&one);
    if (!one.run->group.empty()) groups[one.run->group].push_back(&one);
    if (!one.run->sweep.empty() && one.run->step_seconds) sweeps[one.run->sweep].push_back(&one);
  }
  for (const auto& [name, group] : suites) validation.suites[name] = score_suite(group);
  for (const auto& [name, sweep] : sweeps) {
    if (length(sweep) >= smallest_sweep) validation.regrets[name] = regret_of(sweep);
  }
  for (const auto& [name, group] : groups) validation.groups[name] = score_suite(group);
  validation.overall = mean_score(validation.suites);
  validation.over_groups = mean_score(validation.groups);
  for (const auto& [lower, higher] : errors_on_same_work(validation.comparisons))
    validation.ratio_errors.push_back((1 + higher) / (1 + lower) - 1);
  return validation;
}

Validation validate(const std::vector<MeasuredRun>& runs) {
  std::vector<Comparison> comparisons(runs.size());
  for_each_index(length(runs), [&](int index) {
    comparisons[index] = compare_run(runs[index], runs[index].settings);
  });
  return score(std::move(comparisons));
}

}  // namespace stepcast
