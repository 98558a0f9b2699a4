#include "planner/calibration/doubts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace stepcast {
namespace {

/// More than a sound model leaves on a steady machine: a mean over runs, or a median over timings.
bool is_poor(const Agreement& agreement) {
  return agreement.after > (agreement.statistic == "mean" ? 0.1 : 0.2);
}

void add_doubtful_runs(const Validation& fitted, std::vector<std::string>& doubts) {
  constexpr double outlying = 0.3;
  constexpr int most_named = 5;
  int named = 0;
  for (const Comparison& one : fitted.comparisons) {
    const double error = one.time_error().value_or(0);
    if ((std::abs(error) <= outlying && one.fits == one.run->fits) || named++ >= most_named)
      continue;
    doubts.push_back(
        one.fits != one.run->fits
            ? fmt::format("{}: it {}, but the fit says otherwise. Check its settings.",
                          one.run->where.text(), one.run->fits ? "ran" : "ran out of memory")
            : fmt::format("{}: its step time is still {:+.0f}% off. Check its unit and settings.",
                          one.run->where.text(), 100 * error));
  }
  if (named > most_named) doubts.push_back(fmt::format("so are {} more runs.", named - most_named));
}

}  // namespace

std::vector<std::string> doubts_about(const Calibration& calibration) {
  std::vector<std::string> doubts;
  for (const Agreement& each : calibration.agreements) {
    if (!is_poor(each)) continue;
    doubts.push_back(fmt::format(
        "the fit is poor: {} is still {:.0f}% off. Check the units and settings of the "
        "measurements, and that they agree with each other and with the cluster that is named.",
        each.what, 100 * each.after));
  }
  for (const Costs::Name& name : calibration.costs.at_bounds()) {
    doubts.push_back(fmt::format(
        "{} ended at its bound, {}, so it probably stands in for something else. Check the data "
        "sheet's rates, and the measurements' units.",
        name.second, cost_text(name.second, calibration.costs.entries().at(name).value)));
  }
  add_doubtful_runs(calibration.fitted, doubts);
  return doubts;
}

void judge_device(const std::vector<Agreement>& of_kernels,
                  const std::vector<KernelMeasurement>& kernels, const Calibration& calibration,
                  SitePresets& presets) {
  constexpr int fewest_runs = 3;
  constexpr int fewest_matmuls = 8;
  constexpr double far_from_the_preset = 0.15;
  // Memory-bound kernels differ widely between implementations, and say little of the device.
  const auto any_of_arithmetic = [&](auto holds) {
    return std::ranges::any_of(of_kernels, [&](const Agreement& each) {
      return each.what != name_of(KernelFamily::memory_bound) && holds(each);
    });
  };
  if (any_of_arithmetic(is_poor)) return presets.disown_device();

  const auto runs = std::ranges::find(calibration.agreements, "step time", &Agreement::what);
  const bool has_runs = runs != calibration.agreements.end();
  if ((has_runs && runs->count >= fewest_runs && !is_poor(*runs)) ||
      std::ranges::count_if(kernels, is_long_matmul) >= fewest_matmuls)
    presets.vouch_for_device();
  if (!has_runs &&
      any_of_arithmetic([](const Agreement& each) { return each.before > far_from_the_preset; }))
    presets.set_device_apart();
}

}  // namespace stepcast
