#include "tools/calibrate/fits/holdout.h"

#include <cmath>
#include <set>

#include "core/integers.h"
#include "core/statistics.h"

namespace stepcast {

void HoldoutFit::add(Term term, bool held_out, const std::string& label,
                     std::vector<Location> places) {
  parts_.push_back({std::move(term), held_out, label, std::move(places)});
}

void HoldoutFit::record_regressions(const std::vector<double>& before,
                                    const std::vector<double>& after, FitQuality& quality) const {
  for (const Part& part : parts_) {
    if (part.label != quality.what) continue;
    const std::vector<double> was = part.term.errors(before);
    const std::vector<double> is = part.term.errors(after);
    for (int row = 0; row < length(is); ++row)
      quality.note({part.places[row], std::expm1(was[row]), std::expm1(is[row])});
  }
}

std::vector<double> HoldoutFit::errors(const std::string& label, const std::vector<double>& values,
                                       bool only_held_out) const {
  std::vector<double> all;
  for (const Part& part : parts_) {
    if (part.label != label || (only_held_out && !part.held_out)) continue;
    for (const double error : part.term.errors(values)) all.push_back(std::abs(std::expm1(error)));
  }
  return all;
}

void HoldoutFit::run(const Unknowns& unknowns, std::vector<FitQuality>& report) const {
  constexpr int min_to_test = 4;
  std::vector<Term> all;
  std::vector<Term> half;
  std::set<std::string> labels;
  for (const Part& part : parts_) {
    all.push_back(part.term);
    if (!part.held_out) half.push_back(part.term);
    labels.insert(part.label);
  }
  if (all.empty()) return;
  const std::vector<double> before = Solver(unknowns.nuisance_only(), all).solve();
  Solver of_half(unknowns.all(), half);
  Solver of_all(unknowns.all(), all);
  const std::vector<double> from_half = solve_identifiable(of_half).values;
  const IdentifiableFit fit = solve_identifiable(of_all);
  const std::vector<double>& after = fit.values;
  unknowns.keep(fit);
  for (const std::string& label : labels) {
    const std::vector<double> fitted = errors(label, after, false);
    report.push_back(
        {label, length(fitted), "median", median(errors(label, before, false)), median(fitted)});
    record_regressions(before, after, report.back());
    const std::vector<double> unseen = errors(label, from_half, true);
    if (length(unseen) >= min_to_test) report.back().held_out = median(unseen);
  }
}

}  // namespace stepcast
