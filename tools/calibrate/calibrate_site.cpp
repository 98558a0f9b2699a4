#include <fmt/format.h>

#include <algorithm>

#include "core/parallel.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/fit_warnings.h"
#include "tools/calibrate/fits/fit_timings.h"
#include "tools/calibrate/site_presets.h"

namespace stepcast {
namespace {

/// The cluster and the software before the fit.
Settings starting_point(const std::vector<MeasuredRun>& runs,
                        const std::vector<std::string>& overrides) {
  Settings start = measured_machine(runs, overrides);
  if (start.flag("software.peak_rates"))
    throw InputError("the software runs at peak rates, which leaves nothing to fit. Name another.");
  for (const MeasuredRun& run : runs) {
    for (const char* key : {"cluster.name", "cluster.device.name", "software.name"}) {
      if (run.settings.text(key) == start.text(key)) continue;
      throw InputError(
          run.where,
          fmt::format("{} is '{}' here, but '{}' at {}. Calibrate one cluster and one "
                      "software at a time: choose rows with --suite.",
                      key, run.settings.text(key), start.text(key), runs.front().where.text()));
    }
  }
  return start;
}

/// Fits the collectives within a domain first, since those across domains build on them.
void fit_fabric(const Settings& start, const Owners& owners,
                const std::vector<CollectiveMeasurement>& timings, Calibration& calibration) {
  for (const bool across : {false, true}) {
    std::vector<CollectiveMeasurement> some = timings;
    std::erase_if(
        some, [&](const CollectiveMeasurement& timing) { return (timing.nodes > 1) != across; });
    const Settings so_far = calibration.costs.applied(start, owners);
    std::ranges::copy(fit_collectives({{so_far, owners, some}}, calibration.costs),
                      std::back_inserter(calibration.qualities));
  }
}

/// Refuses a row that sets a fitted key, since the written files hold one value for all runs.
void check_no_row_sets_a_cost(const std::vector<MeasuredRun>& runs) {
  for (const MeasuredRun& run : runs) {
    for (const auto& [key, setting] : run.settings.values()) {
      if (!is_cost(key) || setting.where.source != run.where.source) continue;
      throw InputError(run.where, fmt::format("{} is one of the costs that are fitted. Remove its "
                                              "column; --set gives it a value to start from.",
                                              key));
    }
  }
}

}  // namespace

CrossValidation report_on_runs(const RunFit& fit, std::optional<double> general,
                               Calibration& calibration) {
  std::vector<Comparison> after(fit.runs().size());
  for_each_index(length(after), [&](int index) {
    after[index] = compare_run(*fit.runs()[index].run, fit.settings(index));
  });
  CrossValidation cross = cross_validate(fit, general);
  calibration.fitted = score(std::move(after));
  calibration.left_out = score(cross.left_out);
  const Score before = score(fit.before()).overall;
  const auto add = [&](const char* what, std::optional<double> Score::* figure, auto error_of) {
    const std::optional<double> start = before.*figure;
    const auto count = std::ranges::count_if(
        fit.before(), [&](const Comparison& one) { return (one.*error_of)().has_value(); });
    if (!start) return;
    calibration.qualities.push_back({what, static_cast<int>(count), "mean", *start,
                                     (calibration.fitted.overall.*figure).value_or(0),
                                     calibration.left_out.overall.*figure});
    for (int index = 0; index < length(fit.before()); ++index) {
      const Comparison& one = calibration.fitted.comparisons[index];
      calibration.qualities.back().note({one.run->where,
                                         (fit.before()[index].*error_of)().value_or(0),
                                         (one.*error_of)().value_or(0)});
    }
  };
  add("step time", &Score::time_error, &Comparison::time_error);
  add("memory", &Score::memory_error, &Comparison::memory_error);
  return cross;
}

Calibration calibrate_site(const Measurements& measurements,
                           const std::vector<std::string>& overrides,
                           const std::vector<std::string>& only, const StageCallback& progress) {
  for (const auto* tables : {&measurements.systems, &measurements.hardware}) {
    if (!tables->empty())
      throw InputError({tables->front().source()},
                       "it holds no measurement. Only --presets reads such a table.");
  }
  check_no_row_sets_a_cost(measurements.runs);
  const Settings start = starting_point(measurements.runs, overrides);
  const Owners owners{"device", "cluster", "software"};
  Calibration calibration;
  const auto kernels = chosen_kernels(measurements, only);
  const auto collectives = chosen_collectives(measurements, only);
  if (kernels.empty() && collectives.empty() && measurements.runs.empty())
    throw InputError("the files hold no measurement that is modelled.");
  calibration.qualities = fit_kernels({{start, owners, kernels}}, calibration.costs);
  const std::vector<FitQuality> of_kernels = calibration.qualities;
  fit_fabric(start, owners, collectives, calibration);

  std::vector<OwnedRun> runs;
  runs.reserve(measurements.runs.size());
  for (const MeasuredRun& run : measurements.runs) runs.push_back({&run, owners});
  CrossValidation cross;
  if (!runs.empty()) {
    progress(fmt::format("fitting {} runs", runs.size()));
    const RunFit fit(runs, true, calibration.costs);
    // Once a device has runs, another model errs no more on it than on a device without any.
    cross = report_on_runs(fit, start.number("software.range.device"), calibration);
  }

  SitePresets presets(start, measurements.runs, calibration.costs.applied(start, owners));
  calibration.warnings = fit_warnings(calibration);
  set_device_evidence(of_kernels, kernels, calibration, presets);
  // A range holds at least the runs that it was fitted to.
  const auto residual = [&](auto error_of) {
    return stated_error(calibration.fitted.comparisons, error_of).value_or(0);
  };
  if (const auto own = cross.time_errors.find(owners.software); own != cross.time_errors.end())
    presets.state_time_error(
        std::max(own->second.begin()->second, residual(&Comparison::time_error)));
  presets.widen_memory_error(
      std::max(cross.memory_error.value_or(0), residual(&Comparison::memory_error)));
  for (const std::string section : SitePresets::sections)
    calibration.files[section + ".yaml"] = presets.text(section);
  std::ranges::copy(presets.warnings(), std::back_inserter(calibration.warnings));
  return calibration;
}

}  // namespace stepcast
