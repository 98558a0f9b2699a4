#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

namespace stepcast {

/// What measurements must show before `solve_distinct` moves an unknown.
enum class Proof : std::uint8_t {
  none,
  /// That those which do move can't stand in for it.
  against_the_rest,
  /// That no others can, whether they move or not.
  against_all
};

/// A positive number to be found, and what is believed of it beforehand.
struct Unknown {
  double prior = 1;
  /// The standard deviation of its logarithm. 0 fixes it at the prior.
  double spread = 1;
  double least = 0;
  double most = 1;
  /// Its effect starts at some threshold, so slopes alone may not find it.
  bool needs_scan = false;
  /// Its effect is full of kinks, so it is also tried far from where slopes lead no further.
  bool needs_probes = false;
  Proof proof = Proof::none;
};

/// Some measurements that depend on the same few unknowns.
struct Term {
  std::vector<int> unknowns;
  /// Given the values of all unknowns: for each measurement, log(predicted / measured).
  std::function<std::vector<double>(const std::vector<double>&)> errors;
  /// How many independent measurements each of them counts as.
  double weight = 1;
};

/// Finds the likeliest values within their bounds, if errors follow a Laplace distribution: it
/// minimises absolute errors, so that a few wild measurements don't pull the rest. Gauss-Newton
/// steps in a trust region, with slopes by finite differences.
class Solver {
 public:
  Solver(std::vector<Unknown> unknowns, std::vector<Term> terms);

  /// Starts from the priors each time, and never sees the terms that are `left_out`. Later calls
  /// are faster, as they reuse the errors and slopes that were found at the same places.
  /// The unknowns that are `held` stay at their priors.
  std::vector<double> solve(const std::vector<bool>& left_out = {},
                            const std::vector<bool>& held = {});

  [[nodiscard]] const std::vector<Unknown>& unknowns() const { return given_; }
  /// Of all the terms that the last `solve` saw, in their order.
  std::vector<double> errors(const std::vector<double>& values);

 private:
  using Vector = std::vector<double>;
  struct Point {
    Vector values;
    /// By term. Empty for one that is left out.
    std::vector<Vector> errors;
    double cost = 0;
  };
  /// By a term's unknown: each error's change with the unknown's logarithm.
  using Slopes = std::vector<Vector>;
  /// What is known of a term, by the values of its own unknowns.
  struct Known {
    std::map<Vector, Vector> errors;
    std::map<Vector, Slopes> slopes;
  };

  [[nodiscard]] Vector own_values(int term, const Vector& values) const;
  const Vector& errors_at(int term, const Vector& values);
  /// Those measured nearest to `values`, if they hold there, or else new ones.
  const Slopes& slopes_near(int term, const Vector& values);

  [[nodiscard]] Point point_at(Vector values);
  /// Tries each of the `chosen` unknowns alone at multiples of its value. Returns the gain.
  double scan(Point& point, bool Unknown::* chosen, std::initializer_list<double> factors);
  [[nodiscard]] Vector best_step(const Point& from, const std::vector<Slopes>& slopes,
                                 double radius) const;
  /// Returns what the cost fell by.
  double descend(Point& point, double& radius);

  std::vector<Unknown> given_;
  /// The same, with those fixed that the last `solve` held.
  std::vector<Unknown> unknowns_;
  std::vector<Term> terms_;
  std::vector<Known> known_;
  std::vector<bool> left_out_;
};

}  // namespace stepcast
