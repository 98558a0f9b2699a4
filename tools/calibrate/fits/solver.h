#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

namespace stepcast {

/// What the measurements must tell a parameter apart from, before `solve_identifiable` moves it.
enum class Identification : std::uint8_t { none, from_free_parameters, from_all_parameters };

/// A positive number to be fitted, with a log-normal prior.
struct Unknown {
  double prior = 1;
  /// The standard deviation of its logarithm. 0 fixes it at the prior.
  double spread = 1;
  double least = 0;
  double most = 1;
  /// Its effect starts at a threshold, so a gradient alone may not find it.
  bool needs_scan = false;
  /// Its effect is not smooth, so a local minimum is tested against distant values.
  bool needs_probes = false;
  Identification identification = Identification::none;
  /// If set, the prior moves along with that unknown, by the same factor.
  std::optional<int> parent;
};

/// Some measurements that depend on the same few unknowns.
struct Term {
  std::vector<int> unknowns;
  /// Given the values of all unknowns: for each measurement, log(predicted / measured).
  std::function<std::vector<double>(const std::vector<double>&)> errors;
  /// How many independent measurements each of them counts as.
  double weight = 1;
};

/// Finds the most probable values within their bounds, with Ceres. The loss is a smoothed absolute
/// error, so that a few outliers don't pull the rest.
class Solver {
 public:
  Solver(std::vector<Unknown> unknowns, std::vector<Term> terms);

  /// Starts from the priors each time, and never sees the terms that are `left_out`. The unknowns
  /// that are `held` stay at their priors.
  std::vector<double> solve(const std::vector<bool>& left_out = {},
                            const std::vector<bool>& held = {});

  [[nodiscard]] const std::vector<Unknown>& unknowns() const { return unknowns_; }
  /// Of all the terms that the last `solve` saw, in their order.
  std::vector<double> errors(const std::vector<double>& values);

 private:
  class Problem;
  using Vector = std::vector<double>;
  /// For each of a term's unknowns, the errors' derivatives by its logarithm.
  using Jacobian = std::vector<Vector>;
  /// An evaluation is a simulation, so they are kept, by the values of the term's own unknowns.
  struct Cache {
    std::map<Vector, Vector> errors;
    std::map<Vector, Jacobian> jacobians;
  };

  [[nodiscard]] Vector own_values(int term, const Vector& values) const;
  const Vector& errors_at(int term, const Vector& values);
  /// The cached one nearest to `values`, if it is near enough, or else a new one.
  const Jacobian& jacobian_near(int term, const Vector& values);

  std::vector<Unknown> unknowns_;
  std::vector<Term> terms_;
  std::vector<Cache> caches_;
  std::vector<bool> left_out_;
};

}  // namespace stepcast
