#pragma once

#include <memory>

#include "scenario/lowering_cache.h"
#include "tools/calibrate/costs.h"
#include "tools/calibrate/validation/runs.h"

namespace stepcast {

struct OwnedRun {
  const MeasuredRun* run = nullptr;
  Owners owners;
};

/// Fits step times, and then memory, to measured runs.
class RunFit {
 public:
  /// `one_site`: the runs are all from one cluster, so they may freely move what its own timings
  /// haven't settled of its links and kernels. Throws an InputError if a run can't be simulated.
  RunFit(std::vector<OwnedRun> runs, bool one_site, Costs& costs);

  [[nodiscard]] const std::vector<OwnedRun>& runs() const { return runs_; }
  [[nodiscard]] const std::vector<Comparison>& before() const { return before_; }
  /// With the fitted values.
  [[nodiscard]] Settings settings(int run) const;

  /// Fits again from the start without some runs, and gives their settings under that fit, in
  /// order.
  [[nodiscard]] std::vector<Settings> without(const std::vector<int>& left_out) const;

 private:
  struct Part {
    Unknowns unknowns;
    /// For each run, the indices of the unknowns that it depends on.
    std::vector<std::vector<int>> indices;
    std::unique_ptr<Solver> solver;
  };

  void find_unknowns(bool one_site);
  [[nodiscard]] std::vector<double> weights() const;
  void fit_times(bool one_site);
  /// A run whose out-of-memory verdict is wrong by more than `farthest` doesn't move the fit.
  void fit_memory(double farthest);

  std::vector<OwnedRun> runs_;
  Costs& costs_;
  std::vector<Comparison> before_;
  LoweringCache lowerings_;
  Part times_;
  Part memory_;
};

}  // namespace stepcast
