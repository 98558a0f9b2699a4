#pragma once

// The ranges that predictions state, derived by cross-validation.

#include <set>

#include "tools/calibrate/fits/fit_runs.h"

namespace stepcast {

struct CrossValidation {
  /// Each run as predicted without its model or, if there are under three models, without its
  /// config. Its range comes from the other folds' errors alone.
  std::vector<Comparison> left_out;
  /// The stated error on each device, and for each kind of job, by software profile.
  std::map<std::string, DeviceErrors> time_errors;
  std::map<std::string, DeviceErrors> kind_errors;
  std::optional<double> memory_error;
  /// The pairs of profile and device whose runs are all of one model.
  std::set<std::pair<std::string, std::string>> of_one_model;
};

/// For one site, `general` is the error that a range is raised towards if few models are behind it.
/// Without it, that is the error of all runs, and each kind of job gets a range of its own.
CrossValidation cross_validate(const RunFit& fit, std::optional<double> general);

/// The error that a range needs to hold nine in ten of runs like these. Absent if none has it.
std::optional<double> stated_error(const std::vector<Comparison>& comparisons,
                                   std::optional<double> (Comparison::*error_of)() const);

/// Each run as predicted by a fit without any run on its device, in five folds of devices.
struct UnseenDevices {
  /// The device keeps its timings and its relatives.
  std::vector<Comparison> with_timings;
  /// It has only its data sheet.
  std::vector<Comparison> by_data_sheet;
};

UnseenDevices predict_unseen_devices(const RunFit& fit);

}  // namespace stepcast
