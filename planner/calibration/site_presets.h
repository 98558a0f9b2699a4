#pragma once

#include "planner/measured/runs.h"

namespace stepcast {

/// The files that a user's calibration writes: the fitted values, and how far to trust them.
class SitePresets {
 public:
  /// `start` and `runs` must outlive this.
  SitePresets(const Settings& start, const std::vector<MeasuredRun>& runs, Settings fitted);

  /// Marks the device as measured. Call it before `state_time_error`.
  void vouch_for_device();
  /// Replaces the built-in ranges, which are for the built-in costs.
  void state_time_error(double error);
  void widen_memory_error(double error);

  /// A file for `section` that needs no other. What differs between the runs, or is a choice of
  /// one job, is left to the config that uses it.
  [[nodiscard]] std::string text(const std::string& section) const;

 private:
  [[nodiscard]] bool is_of_a_job(const std::string& key) const;

  const Settings& start_;
  const std::vector<MeasuredRun>& runs_;
  Settings fitted_;
  /// The presets that `start_` names, without what its run adds.
  Settings plain_;
};

}  // namespace stepcast
