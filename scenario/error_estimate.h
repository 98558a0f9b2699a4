#pragma once

#include <map>

#include "scenario/config/settings.h"
#include "workload/job.h"

namespace stepcast {

/// What a prediction rests on: training runs of this software on this device; measurements of the
/// device, but no such runs; no measurements of the device; or peak rates, on purpose.
enum class Evidence : std::uint8_t { runs, device, none, ideal };
template <>
inline constexpr auto enum_names<Evidence> = std::array{"runs", "device", "none", "ideal"};

struct Range {
  double low = 0;
  double high = 0;

  /// From `value` / (1 + `error`) to `value` x (1 + `error`).
  static Range around(double value, double error) {
    return {value / (1 + error), value * (1 + error)};
  }
  [[nodiscard]] bool holds(double value) const { return low <= value && value <= high; }
};

/// The stated uncertainty of a prediction. The errors are relative, as `Range::around` takes them.
struct ErrorEstimate {
  Evidence evidence = Evidence::ideal;
  double time_error = 0;
  double memory_error = 0;
  /// The part of `time_error` that other clusters would have too, on the same job.
  double shared_error = 0;

  /// The rest of `time_error`. The squares of the two parts' logarithms add up to that of the
  /// whole.
  [[nodiscard]] double own_error() const;
};

ErrorEstimate read_error_estimate(const Settings& settings);

/// Whether `software.range.memory_of_experts` applies to the job.
bool has_experts_or_scans(const Job& job);

/// The names in `software.range.kinds` that apply to the job.
std::vector<std::string> kinds_of(const Job& job);

/// The estimate, no narrower than the error of any kind that the job is of, and with its shared
/// part.
ErrorEstimate for_job(ErrorEstimate estimate, const Settings& settings, const Job& job);

/// The value of `cluster.device.measured_rates` that marks the device in `settings` as measured.
std::string device_fingerprint(const Settings& settings);

/// `software.range.runs`: errors by the device's name. `software.range.kinds` has the same form.
using DeviceErrors = std::map<std::string, double>;
DeviceErrors read_device_errors(const Settings& settings);
DeviceErrors read_kind_errors(const Settings& settings);
std::string device_errors_text(const DeviceErrors& errors);
/// A device's name as that list holds it.
std::string listed_name(const Settings& settings);

}  // namespace stepcast
