#include "tools/calibrate/fits/surrogate.h"

#include <algorithm>
#include <cmath>

#include "core/integers.h"
#include "core/parallel.h"

namespace stepcast {
namespace {

using Values = std::vector<double>;

constexpr int rounds = 5;
/// In an unknown's logarithm. A long secant also sees a threshold that is near.
constexpr double secant_step = 0.1;

/// Each unknown scales one share of the time, or divides it.
class Surrogate {
 public:
  Surrogate(const Term& exact, const std::vector<Unknown>& unknowns) {
    for (const int index : exact.unknowns) {
      if (unknowns[index].spread > 0) effects_.push_back({index});
    }
  }

  /// Makes it exact at `values`. Only the unknowns that have moved far get new slopes.
  void anchor(const Term& exact, const std::vector<Unknown>& unknowns, const Values& values) {
    errors_ = exact.errors(values);
    if (errors_.empty()) return;
    for (Effect& effect : effects_) {
      effect.anchor = values[effect.unknown];
      if (std::abs(std::log(effect.anchor / effect.measured_at)) < 2 * secant_step) continue;
      effect.measured_at = effect.anchor;
      const bool has_room = effect.anchor * std::exp(secant_step) <= unknowns[effect.unknown].most;
      const double step = has_room ? secant_step : -secant_step;
      Values beside = values;
      beside[effect.unknown] *= std::exp(step);
      const double change = exact.errors(beside).front() - errors_.front();
      effect.direction = change / step >= 0 ? 1 : -1;
      effect.share = std::min(1.0, std::expm1(change) / std::expm1(effect.direction * step));
    }
  }

  Values operator()(const Values& values) const {
    if (errors_.empty()) return {};
    double factor = 1;
    for (const Effect& effect : effects_) {
      const double ratio = values[effect.unknown] / effect.anchor;
      factor *= 1 + effect.share * ((effect.direction > 0 ? ratio : 1 / ratio) - 1);
    }
    return {errors_.front() + std::log(factor)};
  }

 private:
  struct Effect {
    int unknown = 0;
    double anchor = 1;
    double measured_at = 0;
    double share = 0;
    int direction = 1;
  };

  std::vector<Effect> effects_;
  Values errors_;
};

}  // namespace

std::unique_ptr<Solver> solver_on_surrogates(std::vector<Unknown> unknowns,
                                             const std::vector<Term>& exact, Values start) {
  std::vector<Surrogate> models;
  models.reserve(exact.size());
  for (const Term& term : exact) models.emplace_back(term, unknowns);
  for (int index = 0; index < length(unknowns); ++index) {
    Unknown& unknown = unknowns[index];
    unknown.needs_scan = false;
    start[index] =
        unknown.spread == 0 ? unknown.prior : std::clamp(start[index], unknown.least, unknown.most);
  }
  for (int round = 1;; ++round) {
    for_each_index(length(exact),
                   [&](int term) { models[term].anchor(exact[term], unknowns, start); });
    std::vector<Term> terms = exact;
    for (int term = 0; term < length(terms); ++term) terms[term].errors = models[term];
    auto solver = std::make_unique<Solver>(unknowns, std::move(terms));
    if (round == rounds) return solver;
    // After the first step, going only part of the way keeps it from jumping across a threshold
    // and back.
    const double stride = round == 1 ? 1 : 0.7;
    const Values solution = solver->solve();
    for (int index = 0; index < length(start); ++index)
      start[index] *= std::pow(solution[index] / start[index], stride);
  }
}

}  // namespace stepcast
