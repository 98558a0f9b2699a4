#include "tools/calibrate/doubts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/quantity.h"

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

/// The measurement that tells a key from the others.
std::string_view telling_measurement(std::string_view key) {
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

void add_undecided_keys(const Costs& costs, std::vector<std::string>& doubts) {
  std::map<std::string_view, std::vector<std::string>> keys;
  for (const auto& [name, entry] : costs.entries()) {
    if (entry.is_undecided && !entry.is_fitted)
      keys[telling_measurement(name.second)].push_back(name.second);
  }
  for (const auto& [measurement, names] : keys) {
    doubts.push_back(fmt::format(
        "the measurements can't tell {} from other costs, so {}. To tell them apart, add {}.",
        one_of(names), length(names) > 1 ? "those stay as they were" : "it stays as it was",
        measurement));
  }
}

void add_setbacks(const Agreement& agreement, std::vector<std::string>& doubts) {
  if (agreement.setbacks.empty()) return;
  constexpr int most_named = 5;
  std::vector<Setback> worst = agreement.setbacks;
  std::ranges::stable_sort(
      worst, {}, [](const Setback& one) { return std::abs(one.before) - std::abs(one.after); });
  worst.resize(std::min(most_named, length(worst)));
  std::vector<std::string> named;
  named.reserve(worst.size());
  for (const auto& [where, before, after] : worst) {
    named.push_back(
        fmt::format("{} from {:+.0f}% to {:+.0f}%", where.text(), 100 * before, 100 * after));
  }
  doubts.push_back(fmt::format(
      "the fit makes {} of {} worse ({}), as no values of the costs meet them all: {}. If those "
      "are like your jobs, calibrate on them alone.",
      with_commas(length(agreement.setbacks)),
      counted(agreement.count, "measurement", "measurements"), agreement.what,
      fmt::join(named, ", ")));
}

}  // namespace

std::vector<std::string> doubts_about(const Calibration& calibration) {
  std::vector<std::string> doubts;
  for (const Agreement& each : calibration.agreements) {
    add_setbacks(each, doubts);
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
  add_undecided_keys(calibration.costs, doubts);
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
