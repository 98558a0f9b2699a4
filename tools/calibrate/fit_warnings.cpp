#include "tools/calibrate/fit_warnings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/quantity.h"

namespace stepcast {
namespace {

/// Whether the error is more than a sound model leaves on a steady machine. It is a mean over runs,
/// or a median over timings.
bool is_poor(const FitQuality& quality) {
  return quality.after > (quality.statistic == "mean" ? 0.1 : 0.2);
}

void warn_of_outliers(const Validation& fitted, std::vector<std::string>& warnings) {
  constexpr double outlying = 0.3;
  constexpr int max_named = 5;
  int named = 0;
  for (const Comparison& one : fitted.comparisons) {
    const double error = one.time_error().value_or(0);
    if ((std::abs(error) <= outlying && one.fits == one.run->fits) || named++ >= max_named)
      continue;
    warnings.push_back(
        one.fits != one.run->fits
            ? fmt::format("{}: it {}, but the fit says otherwise. Check its settings.",
                          one.run->where.text(), one.run->fits ? "ran" : "ran out of memory")
            : fmt::format("{}: its step time is still {:+.0f}% off. Check its unit and settings.",
                          one.run->where.text(), 100 * error));
  }
  if (named > max_named) warnings.push_back(fmt::format("so are {} more runs.", named - max_named));
}

/// The measurement that would make a key identifiable.
std::string_view identifying_measurement(std::string_view key) {
  // The first part that the key holds counts.
  constexpr std::array<std::pair<std::string_view, std::string_view>, 12> by_part{
      {{"tree_speed",
        "nccl-tests' all-reduce across nodes, with NCCL_ALGO set to Tree and to Ring"},
       {"scale_out", "nccl-tests from 1 KiB to 8 GiB, on two nodes and on many more"},
       {"scale_up",
        "nccl-tests' all-gather and all-reduce from 1 KiB to 8 GiB, on 2 and 8 devices of a node"},
       {"collective_overhead",
        "nccl-tests' all-gather and all-reduce from 1 KiB to 8 GiB, on 2 and 8 devices of a node"},
       {"kernel_overhead", "timings of small matmuls"},
       {"fp8_speed", "one job in fp8 and in bf16"},
       {"speed_spread", "one job on few devices and on many, with the same work for each"},
       {"overlap_slowdown", "one job with and without overlap"},
       {"step_overhead", "one job at a small and at a large global batch"},
       {"pass_overhead", "one job at several micro-batch sizes and numbers of layers"},
       {"launch_cost", "one job at several micro-batch sizes and numbers of layers"},
       {"allocator", "reserved memory at several tp sizes and sequence lengths"}}};
  for (const auto& [part, measurement] : by_part) {
    if (key.find(part) != std::string_view::npos) return measurement;
  }
  return "more varied measurements";
}

void warn_of_unidentified_keys(const Costs& costs, std::vector<std::string>& warnings) {
  std::map<std::string_view, std::vector<std::string>> keys;
  for (const auto& [name, entry] : costs.entries()) {
    if (entry.is_unidentified && !entry.is_fitted)
      keys[identifying_measurement(name.second)].push_back(name.second);
  }
  for (const auto& [measurement, names] : keys) {
    warnings.push_back(fmt::format(
        "the measurements can't tell {} from other costs, so {}. To tell them apart, add {}.",
        one_of(names), length(names) > 1 ? "those stay as they were" : "it stays as it was",
        measurement));
  }
}

void warn_of_regressions(const FitQuality& quality, std::vector<std::string>& warnings) {
  if (quality.regressions.empty()) return;
  constexpr int max_named = 5;
  std::vector<Regression> worst = quality.regressions;
  std::ranges::stable_sort(
      worst, {}, [](const Regression& one) { return std::abs(one.before) - std::abs(one.after); });
  worst.resize(std::min(max_named, length(worst)));
  std::vector<std::string> named;
  named.reserve(worst.size());
  for (const auto& [where, before, after] : worst) {
    named.push_back(
        fmt::format("{} from {:+.0f}% to {:+.0f}%", where.text(), 100 * before, 100 * after));
  }
  warnings.push_back(fmt::format(
      "the fit makes {} of {} worse ({}), as no values of the costs meet them all: {}. If those "
      "are like your jobs, calibrate on them alone.",
      with_commas(length(quality.regressions)),
      counted(quality.count, "measurement", "measurements"), quality.what, fmt::join(named, ", ")));
}

}  // namespace

std::vector<std::string> fit_warnings(const Calibration& calibration) {
  std::vector<std::string> warnings;
  for (const FitQuality& each : calibration.qualities) {
    warn_of_regressions(each, warnings);
    if (!is_poor(each)) continue;
    warnings.push_back(fmt::format(
        "the fit is poor: {} is still {:.0f}% off. Check the units and settings of the "
        "measurements, and that they agree with each other and with the cluster that is named.",
        each.what, 100 * each.after));
  }
  for (const Costs::Name& name : calibration.costs.at_bounds()) {
    warnings.push_back(fmt::format(
        "{} ended at its bound, {}, so it probably stands in for something else. Check the data "
        "sheet's rates, and the measurements' units.",
        name.second, cost_text(name.second, calibration.costs.entries().at(name).value)));
  }
  warn_of_unidentified_keys(calibration.costs, warnings);
  warn_of_outliers(calibration.fitted, warnings);
  return warnings;
}

void set_device_evidence(const std::vector<FitQuality>& of_kernels,
                         const std::vector<KernelMeasurement>& kernels,
                         const Calibration& calibration, SitePresets& presets) {
  constexpr int min_runs = 3;
  constexpr int min_matmuls = 8;
  constexpr double far_from_the_preset = 0.15;
  // Memory-bound kernels differ widely between implementations, and say little of the device.
  const auto any_of_arithmetic = [&](auto holds) {
    return std::ranges::any_of(of_kernels, [&](const FitQuality& each) {
      return each.what != name_of(KernelFamily::memory_bound) && holds(each);
    });
  };
  if (any_of_arithmetic(is_poor)) return presets.mark_device_unmeasured();

  const auto runs = std::ranges::find(calibration.qualities, "step time", &FitQuality::what);
  const bool has_runs = runs != calibration.qualities.end();
  if ((has_runs && runs->count >= min_runs && !is_poor(*runs)) ||
      std::ranges::count_if(kernels, is_long_matmul) >= min_matmuls)
    presets.mark_device_measured();
  if (!has_runs &&
      any_of_arithmetic([](const FitQuality& each) { return each.before > far_from_the_preset; }))
    presets.detach_device_from_preset();
}

}  // namespace stepcast
