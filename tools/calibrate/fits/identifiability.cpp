#include "tools/calibrate/fits/identifiability.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include "core/integers.h"

namespace stepcast {
namespace {

/// An error of this size may be noise.
constexpr double measurement_noise = 0.02;
/// An unknown is identified if it moved by this many standard deviations, or if the standard
/// deviation of its logarithm is this small.
constexpr double significant_deviations = 2;
constexpr double identified_spread = 0.05;
/// Priors are widened so much that they only break ties.
constexpr double prior_widening = 3;

/// The measurements as a linear function of the unknowns' logarithms, between the priors and a fit.
class LinearFit {
 public:
  LinearFit(Solver& solver, const std::vector<double>& fitted, bool has_common_factor)
      : unknowns_(solver.unknowns()), moves_(Eigen::VectorXd::Zero(length(fitted) + 1)) {
    const auto errors_at = [&](const std::vector<double>& values) -> Eigen::VectorXd {
      const std::vector<double> errors = solver.errors(values);
      return Eigen::Map<const Eigen::VectorXd>(errors.data(), length(errors));
    };
    const Eigen::VectorXd errors = errors_at(fitted);
    slopes_ = Eigen::MatrixXd::Zero(errors.size(), moves_.size());
    for (int index = 0; index < length(fitted); ++index) {
      const Unknown& unknown = unknowns_[index];
      if (unknown.spread == 0) continue;
      moves_[index] = std::log(fitted[index] / unknown.prior);
      // A secant back to the prior also catches an effect that starts at a threshold.
      constexpr double min_step = 0.03;
      const double step = std::abs(moves_[index]) > min_step ? moves_[index] : min_step;
      std::vector<double> beside = fitted;
      beside[index] *= std::exp(-step);
      slopes_.col(index) = (errors - errors_at(beside)) / step;
    }
    for (int index = 0; has_common_factor && index < length(fitted); ++index) {
      if (unknowns_[index].identification == Identification::none)
        slopes_.col(length(fitted)) += slopes_.col(index);
    }
    // Residuals are clipped, so that outliers count as little here as in the fit.
    targets_ = slopes_ * moves_ - errors.cwiseMax(-measurement_noise).cwiseMin(measurement_noise);
  }

  /// The significance of each unknown when all that aren't `held` are free. From 1 on, it is
  /// identified.
  [[nodiscard]] std::vector<double> significance(const std::vector<bool>& held,
                                                 double widening) const {
    constexpr double stiff = 1e12;
    const Eigen::MatrixXd weighted = slopes_.transpose() / std::pow(measurement_noise, 2);
    Eigen::MatrixXd normal = weighted * slopes_;
    const int count = length(unknowns_);
    for (int index = 0; index < count; ++index) {
      const double spread =
          unknowns_[index].spread *
          (unknowns_[index].identification == Identification::none ? 1 : widening);
      normal(index, index) += held[index] || spread == 0 ? stiff : 1 / (spread * spread);
    }
    normal(count, count) += 1e-4;
    const Eigen::MatrixXd covariance =
        normal.ldlt().solve(Eigen::MatrixXd::Identity(count + 1, count + 1));
    const Eigen::VectorXd moves = covariance * (weighted * targets_);
    std::vector<double> all(count);
    for (int index = 0; index < count; ++index) {
      all[index] = std::max(std::abs(moves[index]) / significant_deviations, identified_spread) /
                   std::sqrt(covariance(index, index));
    }
    return all;
  }

  /// Whether its move changed some measurement by more than noise.
  [[nodiscard]] bool matters(int index) const {
    return slopes_.col(index).lpNorm<Eigen::Infinity>() * std::abs(moves_[index]) >
           measurement_noise;
  }
  /// Whether the fit had a clear error to explain, and this may have an effect that slopes don't
  /// show.
  [[nodiscard]] bool is_suspect(int index) const {
    return unknowns_[index].needs_scan &&
           (slopes_ * moves_).lpNorm<Eigen::Infinity>() > 2 * measurement_noise;
  }

 private:
  std::vector<Unknown> unknowns_;
  /// The change in each unknown's logarithm. The last entry is for the common factor.
  Eigen::VectorXd moves_;
  Eigen::MatrixXd slopes_;
  Eigen::VectorXd targets_;
};

std::vector<bool> unidentifiable(const LinearFit& fit, const std::vector<Unknown>& unknowns) {
  std::vector<bool> held(unknowns.size());
  const std::vector<double> against_all = fit.significance(held, 1);
  for (int index = 0; index < length(unknowns); ++index)
    held[index] = unknowns[index].identification == Identification::from_all_parameters &&
                  against_all[index] < 1;
  // Backward elimination: fixing the least significant unknown may leave another as the only
  // explanation.
  for (;;) {
    const std::vector<double> significance = fit.significance(held, prior_widening);
    int weakest = -1;
    for (int index = 0; index < length(unknowns); ++index) {
      if (held[index] || unknowns[index].identification == Identification::none ||
          significance[index] >= 1)
        continue;
      if (weakest < 0 || significance[index] < significance[weakest]) weakest = index;
    }
    if (weakest < 0) return held;
    held[weakest] = true;
  }
}

}  // namespace

IdentifiableFit solve_identifiable(Solver& solver, const std::vector<bool>& left_out,
                                   bool has_common_factor) {
  IdentifiableFit result{solver.solve(left_out)};
  const std::vector<Unknown> unknowns = solver.unknowns();
  if (std::ranges::count(unknowns, Identification::none, &Unknown::identification) ==
          length(unknowns) ||
      solver.errors(result.values).empty())
    return result;
  const LinearFit fit(solver, result.values, has_common_factor);
  const std::vector<bool> held = unidentifiable(fit, unknowns);
  for (int index = 0; index < length(unknowns); ++index) {
    if (held[index] && (fit.matters(index) || (has_common_factor && fit.is_suspect(index))))
      result.unidentified.push_back(index);
  }
  result.values = solver.solve(left_out, held);
  return result;
}

}  // namespace stepcast
