#pragma once

#include "tools/calibrate/costs.h"

namespace stepcast {

/// A fit to timings that is tested on the half that it didn't see.
class HoldoutFit {
 public:
  /// `label` is the line of the report that the term's timings count in. `places` are theirs.
  void add(Term term, bool held_out, const std::string& label, std::vector<Location> places);

  /// Hands the values that all the timings lead to over to the costs, and adds to the report.
  void run(const Unknowns& unknowns, std::vector<Agreement>& report) const;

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

  void note_setbacks(const std::vector<double>& before, const std::vector<double>& after,
                     Agreement& agreement) const;

  std::vector<Part> parts_;
};

}  // namespace stepcast
