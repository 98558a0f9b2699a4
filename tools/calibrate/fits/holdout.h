#pragma once

#include "tools/calibrate/costs.h"

namespace stepcast {

/// A fit to timings that is tested on the half that it didn't see.
class HoldoutFit {
 public:
  /// `label` names the report's line for these timings, and `places` says where each was read.
  void add(Term term, bool held_out, const std::string& label, std::vector<Location> places);

  /// Fits to all timings, stores the values in the `Costs`, and appends to the report.
  void run(const Unknowns& unknowns, std::vector<FitQuality>& report) const;

 private:
  struct Part {
    Term term;
    bool held_out = false;
    std::string label;
    std::vector<Location> places;
  };

  [[nodiscard]] std::vector<double> errors(const std::string& label,
                                           const std::vector<double>& values,
                                           bool only_held_out) const;

  void record_regressions(const std::vector<double>& before, const std::vector<double>& after,
                          FitQuality& quality) const;

  std::vector<Part> parts_;
};

}  // namespace stepcast
