#pragma once

#include "scenario/analysis/training_run.h"

namespace stepcast {

/// What a search makes least, for layouts on some number of devices. With `training.tokens` it is
/// the whole run's seconds, since more devices also fail more often. Otherwise it is the step's.
class Objective {
 public:
  Objective(const Settings& given, int devices) {
    if (given.has("training.tokens")) run_.emplace(given, devices);
  }

  [[nodiscard]] double of(double step_seconds) const {
    return run_ ? run_->seconds(step_seconds) : step_seconds;
  }
  /// Of any step that takes at least so long.
  [[nodiscard]] double least(double step_seconds) const {
    return run_ ? run_->least_seconds(step_seconds) : step_seconds;
  }

 private:
  std::optional<RunLength> run_;
};

}  // namespace stepcast
