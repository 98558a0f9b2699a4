#include "tools/calibrate/preset_ranges.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace stepcast {
namespace {

/// With fewer runs that report memory, a profile's range is no narrower than that of all runs.
constexpr int min_memory_runs = 8;

std::string share_text(double share) { return fmt::format("{:.3f}", share); }

/// The comparisons of the runs that are `chosen`, which gets a run's index.
template <class Chosen>
std::vector<Comparison> only(const std::vector<Comparison>& all, Chosen chosen) {
  std::vector<Comparison> some;
  for (int index = 0; index < length(all); ++index) {
    if (chosen(index)) some.push_back(all[index]);
  }
  return some;
}

double time_range(const std::vector<Comparison>& comparisons) {
  return stated_error(comparisons, &Comparison::time_error).value_or(0);
}

/// The correlation between the errors of two clusters on the same job.
double shared_variance(const std::vector<Comparison>& left_out) {
  double products = 0;
  double squares = 0;
  for (const auto& [one, other] : errors_on_same_work(left_out)) {
    products += 2 * std::log1p(one) * std::log1p(other);
    squares += std::pow(std::log1p(one), 2) + std::pow(std::log1p(other), 2);
  }
  return squares == 0 ? 0 : std::max(0.0, products / squares);
}

double memory_range(const std::vector<Comparison>& comparisons) {
  return stated_error(comparisons, &Comparison::memory_error).value_or(0);
}

bool is_dense(const RunFit& fit, int run) {
  return !has_experts_or_scans(read_scenario(fit.runs()[run].run->settings).job);
}

/// A profile whose memory nobody measured errs as the others did before their fit.
double dense_memory_range(const RunFit& fit, const CrossValidation& cross,
                          const std::string& owner) {
  const auto counts = [&](int run) {
    return cross.left_out[run].memory_error() && is_dense(fit, run);
  };
  const std::vector<Comparison> own = only(cross.left_out, [&](int run) {
    return fit.runs()[run].owners.software == owner && counts(run);
  });
  const double of_all = memory_range(only(cross.left_out, counts));
  if (own.empty()) return std::max(of_all, memory_range(only(fit.before(), counts)));
  return std::max(memory_range(own), length(own) < min_memory_runs ? of_all : 0);
}

/// For each kind of job, its error on devices without runs. That stands in where a profile has no
/// runs of the kind.
DeviceErrors errors_of_untried_kinds(const RunFit& fit, const UnseenDevices& unseen) {
  std::map<std::string, std::vector<Comparison>> by_kind;
  for (int index = 0; index < length(fit.runs()); ++index) {
    for (const std::string& kind : kinds_of(read_scenario(fit.runs()[index].run->settings).job))
      by_kind[kind].push_back(unseen.with_timings[index]);
  }
  DeviceErrors errors;
  for (const auto& [kind, comparisons] : by_kind) errors[kind] = time_range(comparisons);
  return errors;
}

}  // namespace

std::map<std::string, std::map<std::string, std::string>> state_ranges(
    const RunFit& fit, const CrossValidation& cross, const UnseenDevices& unseen) {
  const double of_device = time_range(unseen.with_timings);
  const DeviceErrors untried = errors_of_untried_kinds(fit, unseen);
  std::map<std::string, std::map<std::string, std::string>> lines;
  for (auto [owner, errors] : cross.time_errors) {
    // Leaving out a device's only model leaves it without runs: one sample of the unseen devices.
    for (auto& [device, error] : errors) {
      if (cross.of_one_model.contains({owner, device})) error = std::max(error, of_device);
    }
    DeviceErrors kinds =
        cross.kind_errors.contains(owner) ? cross.kind_errors.at(owner) : DeviceErrors();
    kinds.insert(untried.begin(), untried.end());
    lines[owner] = {{"software.range.runs", "[" + device_errors_text(errors) + "]"},
                    {"software.range.kinds", "[" + device_errors_text(kinds) + "]"},
                    {"software.range.memory", share_text(dense_memory_range(fit, cross, owner))}};
  }
  lines["software/megatron"].insert(
      {{"software.range.device", share_text(of_device)},
       {"software.range.none", share_text(std::max(of_device, time_range(unseen.by_data_sheet)))},
       {"software.range.memory_of_experts",
        share_text(
            memory_range(only(cross.left_out, [&](int run) { return !is_dense(fit, run); })))},
       {"software.range.shared", share_text(shared_variance(cross.left_out))}});
  return lines;
}

}  // namespace stepcast
