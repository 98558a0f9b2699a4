#include "tools/calibrate/validation/timings.h"

#include <cmath>

#include "scenario/hardware.h"
#include "tools/calibrate/measured/bench.h"

namespace stepcast {
namespace {

std::string kind_of(const KernelMeasurement& timing) {
  std::string kind(name_of(timing.family));
  const char* separator = " ";
  for (const Kernel& kernel : timing.kernels) {
    if (const auto* shape = std::get_if<AttentionShape>(&kernel)) {
      kind.append(separator).append(shape->backward ? "bwd" : "fwd");
      separator = "+";
    }
  }
  if (!timing.implementation.empty()) kind += ", " + timing.implementation;
  return timing.is_burst ? kind + ", burst" : kind;
}

}  // namespace

TimingValidation validate_timings(const Measurements& measurements,
                                  const std::vector<std::string>& overrides,
                                  const std::vector<std::string>& only) {
  const std::vector<KernelMeasurement> timings = chosen_kernels(measurements, only);
  if (timings.empty()) return {};
  const Settings machine = measured_machine(measurements.runs, overrides);
  for (const MeasuredRun& run : measurements.runs) {
    if (run.settings.text("cluster.device.name") == machine.text("cluster.device.name")) continue;
    throw InputError(run.where,
                     "the runs are of several devices, so the timings' is unclear. Validate the "
                     "timings alone, with --cluster.");
  }
  TimingValidation validation;
  std::map<std::string, Device> devices;
  for (const KernelMeasurement& timing : timings) {
    check_has_rate(machine, timing);
    const std::string kind = kind_of(timing);
    const auto [entry, is_new] = devices.try_emplace(kind);
    Device& device = entry->second;
    if (is_new) device = read_device(bench_settings(machine, timing));
    if (timing.is_burst) device.rates.sustained_rate = 1;
    validation.comparisons.push_back(
        {timing.where, kind, timing.seconds, bench_seconds(timing, device)});

    const double error = validation.comparisons.back().error();
    TimingScore& score = validation.kinds[kind];
    ++score.count;
    score.error += (std::abs(error) - score.error) / score.count;
    score.bias += (error - score.bias) / score.count;
  }
  return validation;
}

}  // namespace stepcast
