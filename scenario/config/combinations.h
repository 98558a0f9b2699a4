#pragma once

#include "scenario/config/study.h"

namespace stepcast {

/// Every combination of some variables' values. The last variable changes fastest.
class SweepGrid {
 public:
  static constexpr int max_rows = 100'000;

  /// Throws an InputError, with their count, if there are more than `max_rows`.
  explicit SweepGrid(const std::vector<Variable>& variables);

  [[nodiscard]] int rows() const { return rows_; }
  /// A choice for each variable.
  [[nodiscard]] std::vector<const Choice*> row(int index) const;

 private:
  const std::vector<Variable>& variables_;
  int rows_ = 1;
};

/// A checksum of every value of the sweep, including those in the files and presets that it names.
std::string sweep_fingerprint(const Study& study);

}  // namespace stepcast
