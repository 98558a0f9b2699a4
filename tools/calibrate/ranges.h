#pragma once

// The ranges that predictions state, derived by cross-validation.

#include <set>

#include "tools/calibrate/fits/fit_runs.h"

namespace stepcast {

struct CrossValidation {
  /// Each run as predicted without its model or, if there are under three models, without its
  /// config. Its range comes from the others' errors alone.
  std::vector<Comparison> left_out;
  /// The stated error on each device, by software profile.
  std::map<std::string, DeviceErrors> time_errors;
  std::optional<double> memory_error;
  /// The pairs of profile and device whose runs are all of one model.
  std::set<std::pair<std::string, std::string>> of_one_model;
};

/// With few models behind it, a range is raised towards `general`, or else the error of all runs.
CrossValidation cross_validate(const RunFit& fit, std::optional<double> general);

/// The error that a range needs to hold nine in ten of runs like these. Absent if none has it.
std::optional<double> stated_error(const std::vector<Comparison>& comparisons,
                                   std::optional<double> (Comparison::*error_of)() const);

struct HoldoutErrors {
  /// The error of a profile on a device that the fit never saw it on.
  double device = 0;
  /// The error when only the device's data sheet is known.
  double none = 0;
};

HoldoutErrors errors_on_unseen_devices(const RunFit& fit);

}  // namespace stepcast
