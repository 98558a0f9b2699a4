#pragma once

#include "tools/calibrate/measured/runs.h"

namespace stepcast {

/// The files that a user's calibration writes: the fitted values, and how far to trust them.
class SitePresets {
 public:
  /// Each section is written to a file of its name, whose first line starts with `opening`.
  static constexpr std::array sections{"cluster", "software"};
  static constexpr std::string_view opening = "# Written by `stepcast calibrate`.";

  /// `start` and `runs` must outlive this.
  SitePresets(const Settings& start, const std::vector<MeasuredRun>& runs, Settings fitted);

  // Call these three before `state_time_error`.
  /// Marks the device as measured, or as not measured.
  void mark_device_measured();
  void mark_device_unmeasured();
  /// Renames a device whose timings are so far from its preset's that the preset's runs no longer
  /// apply.
  void detach_device_from_preset();

  /// Replaces the built-in ranges, which are for the built-in costs.
  void state_time_error(double error);
  void widen_memory_error(double error);

  /// A file for `section` that needs no other. What differs between the runs, or is a choice of
  /// one job, is left to the config that uses it.
  [[nodiscard]] std::string text(const std::string& section) const;
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void rename_device();
  void choose_common_hardware();
  void warn_of_another_attention();
  [[nodiscard]] bool starts_calibrated() const;
  /// Whether the runs are numerous and large enough to narrow the range for other jobs.
  [[nodiscard]] bool may_narrow();
  /// A kind of job of which there are enough runs gets the range of those runs.
  void narrow_kinds();
  [[nodiscard]] bool is_job_specific(const std::string& key) const;

  const Settings& start_;
  const std::vector<MeasuredRun>& runs_;
  Settings fitted_;
  /// The presets that `start_` names, without what its run adds.
  Settings plain_;
  /// Hardware keys that only some runs give, at the value to write.
  Settings::Map common_hardware_;
  std::vector<std::string> warnings_;
};

}  // namespace stepcast
