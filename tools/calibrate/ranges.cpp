#include "tools/calibrate/ranges.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/lists.h"
#include "core/parallel.h"
#include "scenario/config/document.h"
#include "scenario/config/schema.h"

namespace stepcast {
namespace {

/// Ranges should contain four in five runs of a new model. One model's errors are correlated, so
/// the quantile needs a margin.
constexpr double stated_share = 0.9;
constexpr int min_groups = 3;
constexpr int usual_folds = 5;

using Groups = std::map<std::string, std::vector<int>>;

/// The smallest stated error whose `Range::around` contains the measurement.
double covering_error(double signed_error) {
  return std::expm1(std::abs(std::log1p(signed_error)));
}

/// A conformal quantile: a new sample falls below the k-th of n with probability k / (n + 1).
double conformal_quantile(std::vector<double> residuals) {
  std::ranges::sort(residuals);
  const int rank = static_cast<int>(std::ceil(stated_share * (length(residuals) + 1)));
  return residuals[std::min(rank, length(residuals)) - 1];
}

/// A model that was cut to fewer layers is still the same model.
std::string model_of(const MeasuredRun& run) {
  const Model model = read_scenario(run.settings).job.model;
  return fmt::format("{} {} {} {}", model.hidden, model.max("heads"), model.max("ffn_hidden"),
                     model.max("experts"));
}

/// Deals the groups into folds of about equal size, the largest first.
Groups in_folds(const Groups& groups, int count) {
  std::vector<std::vector<int>> members;
  for (const auto& entry : groups) members.push_back(entry.second);
  std::ranges::stable_sort(members, std::greater(), &std::vector<int>::size);
  std::vector<std::vector<int>> folds(std::min(count, length(members)));
  for (const std::vector<int>& group : members)
    std::ranges::copy(
        group, std::back_inserter(*std::ranges::min_element(folds, {}, &std::vector<int>::size)));
  Groups named;
  for (std::vector<int>& fold : folds) named[std::to_string(named.size())] = std::move(fold);
  return named;
}

/// Folds that keep each model's runs together or, with too few models, the repeats of a run.
Groups groups_of(const std::vector<OwnedRun>& runs) {
  Groups groups;
  for (int index = 0; index < length(runs); ++index)
    groups[model_of(*runs[index].run)].push_back(index);
  if (length(groups) >= min_groups) return in_folds(groups, usual_folds);
  groups.clear();
  std::map<std::string, int> folds;
  for (int index = 0; index < length(runs); ++index) {
    Settings config = read_scenario(runs[index].run->settings).settings;
    config.set("name", "");
    const int fold =
        folds.try_emplace(config.to_yaml(), length(folds) % (2 * usual_folds)).first->second;
    groups[std::to_string(fold)].push_back(index);
  }
  return groups;
}

std::string pair_of(const OwnedRun& run) {
  return run.owners.software + " " + listed_name(run.run->settings);
}

std::string kind_class(const OwnedRun& run, const std::string& kind) {
  return run.owners.software + ": " + kind;
}

class Ranges {
 public:
  Ranges(const RunFit& fit, const Groups& groups, const std::vector<Comparison>& left_out,
         std::optional<double> general)
      : general_(general) {
    std::set<std::string> with_plain_jobs;
    for (const OwnedRun& each : fit.runs()) {
      if (kinds_apart(each).empty()) with_plain_jobs.insert(pair_of(each));
    }
    for (const auto& [group, members] : groups) {
      for (const int index : members) {
        const OwnedRun& each = fit.runs()[index];
        const std::optional<double> error = left_out[index].time_error();
        if (!error) continue;
        std::vector<std::string> classes;
        for (const std::string& kind : kinds_apart(each)) classes.push_back(kind_class(each, kind));
        if (classes.empty() || !with_plain_jobs.contains(pair_of(each)))
          classes.push_back(pair_of(each));
        residuals_.push_back(
            {group, model_of(*each.run), std::move(classes), covering_error(*error)});
      }
    }
  }

  /// The run's kinds that get a range of their own.
  [[nodiscard]] std::vector<std::string> kinds_apart(const OwnedRun& run) const {
    return general_ ? std::vector<std::string>() : kinds_of(read_scenario(run.run->settings).job);
  }

  /// For a class of runs, from all groups but `except`.
  [[nodiscard]] std::optional<double> of(const std::string& of_class,
                                         const std::string& except) const {
    std::vector<double> own;
    std::vector<double> all;
    std::set<std::string> models;
    for (const Residual& each : residuals_) {
      if (each.group == except) continue;
      all.push_back(each.size);
      if (!contains(each.classes, of_class)) continue;
      own.push_back(each.size);
      models.insert(each.model);
    }
    if (all.empty()) return general_;
    const double general = general_.value_or(conformal_quantile(all));
    if (own.empty()) return general;
    // The general error counts as a few more models.
    const double specific = conformal_quantile(own);
    const double count = length(models);
    if (count < min_groups && !general_) return std::max(specific, general);
    return std::max(specific, (count * specific + min_groups * general) / (count + min_groups));
  }

  [[nodiscard]] bool is_of_one_model(const std::string& pair, const std::string& model) const {
    return std::ranges::all_of(residuals_, [&](const Residual& each) {
      return !contains(each.classes, pair) || each.model == model;
    });
  }

 private:
  struct Residual {
    std::string group;
    std::string model;
    /// Its software and device, or its software and each of its kinds.
    std::vector<std::string> classes;
    double size = 0;
  };

  std::vector<Residual> residuals_;
  std::optional<double> general_;
};

void predict(const RunFit& fit, const std::vector<int>& members,
             const std::vector<Settings>& settings, std::vector<Comparison>& into) {
  for_each_index(length(members), [&](int place) {
    into[members[place]] = compare_run(*fit.runs()[members[place]].run, settings[place]);
  });
}

Settings with_only_a_data_sheet(const Settings& settings) {
  Settings::Map values = settings.values();
  std::erase_if(values, [](const auto& entry) {
    return entry.first == "cluster.device.like" ||
           (entry.first.starts_with("cluster.device.") && is_cost(entry.first));
  });
  return resolve_settings(settings.source(), std::move(values));
}

}  // namespace

std::optional<double> stated_error(const std::vector<Comparison>& comparisons,
                                   std::optional<double> (Comparison::*error_of)() const) {
  std::vector<double> residuals;
  for (const Comparison& one : comparisons) {
    if (const std::optional<double> error = one.run != nullptr ? (one.*error_of)() : std::nullopt)
      residuals.push_back(covering_error(*error));
  }
  return residuals.empty() ? std::nullopt : std::optional(conformal_quantile(residuals));
}

CrossValidation cross_validate(const RunFit& fit, std::optional<double> general) {
  const std::vector<OwnedRun>& runs = fit.runs();
  const Groups groups = groups_of(runs);
  CrossValidation result{std::vector<Comparison>(runs.size())};
  for (const auto& [group, members] : groups)
    predict(fit, members, fit.without(members), result.left_out);

  const Ranges ranges(fit, groups, result.left_out, general);
  for (const auto& [group, members] : groups) {
    for (const int index : members) {
      Comparison& one = result.left_out[index];
      if (!one.time_error()) continue;
      const std::string pair = pair_of(runs[index]);
      const std::string& owner = runs[index].owners.software;
      double error = ranges.of(pair, group).value_or(0);
      for (const std::string& kind : ranges.kinds_apart(runs[index])) {
        error = std::max(error, ranges.of(kind_class(runs[index], kind), group).value_or(0));
        result.kind_errors[owner][kind] = ranges.of(kind_class(runs[index], kind), "").value_or(0);
      }
      one.step_range = Range::around(one.step_seconds, error);
      const std::string device = listed_name(one.run->settings);
      result.time_errors[owner][device] = ranges.of(pair, "").value_or(0);
      if (ranges.is_of_one_model(pair, model_of(*one.run)))
        result.of_one_model.emplace(owner, device);
    }
  }
  result.memory_error = stated_error(result.left_out, &Comparison::memory_error);
  return result;
}

UnseenDevices predict_unseen_devices(const RunFit& fit) {
  const std::vector<OwnedRun>& runs = fit.runs();
  Groups by_device;
  for (int index = 0; index < length(runs); ++index)
    by_device[runs[index].owners.device].push_back(index);
  UnseenDevices unseen{std::vector<Comparison>(runs.size()), std::vector<Comparison>(runs.size())};
  for (const auto& [fold, members] : in_folds(by_device, usual_folds)) {
    std::vector<Settings> settings = fit.without(members);
    predict(fit, members, settings, unseen.with_timings);
    std::ranges::transform(settings, settings.begin(), with_only_a_data_sheet);
    predict(fit, members, settings, unseen.by_data_sheet);
  }
  return unseen;
}

}  // namespace stepcast
