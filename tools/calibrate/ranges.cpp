#include "tools/calibrate/ranges.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/parallel.h"
#include "scenario/config/schema.h"

namespace stepcast {
namespace {

/// Ranges should contain four in five runs of a new model. One model's errors are correlated, so
/// the quantile needs a margin.
constexpr double stated_share = 0.9;
constexpr int min_groups = 3;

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

/// Cross-validation groups: one for each model or, with too few models, up to ten folds that keep
/// repeats of a run together.
Groups groups_of(const std::vector<OwnedRun>& runs) {
  Groups groups;
  for (int index = 0; index < length(runs); ++index)
    groups[model_of(*runs[index].run)].push_back(index);
  if (length(groups) >= min_groups) return groups;
  constexpr int max_folds = 10;
  groups.clear();
  std::map<std::string, int> folds;
  for (int index = 0; index < length(runs); ++index) {
    Settings config = read_scenario(runs[index].run->settings).settings;
    config.set("name", "");
    const int fold = folds.try_emplace(config.to_yaml(), length(folds) % max_folds).first->second;
    groups[std::to_string(fold)].push_back(index);
  }
  return groups;
}

std::string pair_of(const OwnedRun& run) {
  return run.owners.software + " " + listed_name(run.run->settings);
}

class Ranges {
 public:
  Ranges(const RunFit& fit, const Groups& groups, const std::vector<Comparison>& left_out,
         std::optional<double> general)
      : general_(general) {
    for (const auto& [group, members] : groups) {
      for (const int index : members) {
        const OwnedRun& each = fit.runs()[index];
        if (const std::optional<double> error = left_out[index].time_error())
          residuals_.push_back({group, model_of(*each.run), pair_of(each), covering_error(*error)});
      }
    }
  }

  /// For a software and device, from all groups but `except`.
  [[nodiscard]] std::optional<double> of(const std::string& pair, const std::string& except) const {
    std::vector<double> own;
    std::vector<double> all;
    std::set<std::string> models;
    for (const Residual& each : residuals_) {
      if (each.group == except) continue;
      all.push_back(each.size);
      if (each.pair != pair) continue;
      own.push_back(each.size);
      models.insert(each.model);
    }
    if (all.empty()) return general_;
    const double general = general_.value_or(conformal_quantile(all));
    if (own.empty()) return general;
    // The general error counts as a few more models.
    const double specific = conformal_quantile(own);
    const double count = length(models);
    return std::max(specific, (count * specific + min_groups * general) / (count + min_groups));
  }

  [[nodiscard]] bool is_of_one_model(const std::string& pair, const std::string& model) const {
    return std::ranges::all_of(
        residuals_, [&](const Residual& each) { return each.pair != pair || each.model == model; });
  }

 private:
  struct Residual {
    std::string group;
    std::string model;
    std::string pair;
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
      one.step_range = Range::around(one.step_seconds, ranges.of(pair, group).value_or(0));
      const std::string& owner = runs[index].owners.software;
      const std::string device = listed_name(one.run->settings);
      result.time_errors[owner][device] = ranges.of(pair, "").value_or(0);
      if (ranges.is_of_one_model(pair, model_of(*one.run)))
        result.of_one_model.emplace(owner, device);
    }
  }
  result.memory_error = stated_error(result.left_out, &Comparison::memory_error);
  return result;
}

HoldoutErrors errors_on_unseen_devices(const RunFit& fit) {
  const std::vector<OwnedRun>& runs = fit.runs();
  std::map<std::string, Groups> by_software;
  for (int index = 0; index < length(runs); ++index)
    by_software[runs[index].owners.software][runs[index].owners.device].push_back(index);
  std::vector<Comparison> measured(runs.size());
  std::vector<Comparison> unmeasured(runs.size());
  for (const auto& [software, by_device] : by_software) {
    if (by_device.size() == 1) continue;
    for (const auto& [device, members] : by_device) {
      std::vector<Settings> settings = fit.without(members);
      predict(fit, members, settings, measured);
      for (const Key& key : config_keys()) {
        if (!key.name.starts_with("cluster.device.") || key.fallback.empty()) continue;
        for (Settings& each : settings) each.set(std::string(key.name), std::string(key.fallback));
      }
      predict(fit, members, settings, unmeasured);
    }
  }
  const double device = stated_error(measured, &Comparison::time_error).value_or(0);
  return {device, std::max(device, stated_error(unmeasured, &Comparison::time_error).value_or(0))};
}

}  // namespace stepcast
