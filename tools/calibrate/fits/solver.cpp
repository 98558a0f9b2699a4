#include "tools/calibrate/fits/solver.h"

#include <ceres/cost_function.h>
#include <ceres/evaluation_callback.h>
#include <ceres/loss_function.h>
#include <ceres/normal_prior.h>
#include <ceres/problem.h>
#include <ceres/sized_cost_function.h>
#include <ceres/solver.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/integers.h"
#include "core/parallel.h"

namespace stepcast {

/// A term as last evaluated.
struct TermEvaluation {
  const std::vector<double>* errors = nullptr;
  const std::vector<std::vector<double>>* jacobian = nullptr;
};

namespace {

/// The mean absolute error that a sound model is expected to leave.
constexpr double typical_error = 0.04;
/// Below this, an error counts by its square, which keeps the loss smooth.
constexpr double smoothing = 0.01;
/// In an unknown's logarithm: the step of a finite difference, and how far its result is reused.
constexpr double difference_step = 0.03;
constexpr double jacobian_reach = 0.12;
/// A value that ends this near to its prior counts as not moved.
constexpr double min_move = 0.001;

/// One measurement of a term. Each is a residual block, since a loss applies to a whole block.
class Residual final : public ceres::CostFunction {
 public:
  Residual(const TermEvaluation& term, int row, int unknowns) : term_(term), row_(row) {
    set_num_residuals(1);
    mutable_parameter_block_sizes()->assign(unknowns, 1);
  }

  bool Evaluate(const double* const* /*parameters*/, double* residual,
                double** jacobians) const override {
    *residual = (*term_.errors)[row_];
    for (int own = 0; jacobians != nullptr && own < length(parameter_block_sizes()); ++own) {
      if (jacobians[own] != nullptr) *jacobians[own] = (*term_.jacobian)[own][row_];
    }
    return true;
  }

 private:
  const TermEvaluation& term_;
  int row_;
};

/// A normal prior on the difference between two parameters.
class RelativePrior final : public ceres::SizedCostFunction<1, 1, 1> {
 public:
  explicit RelativePrior(double spread) : spread_(spread) {}

  bool Evaluate(const double* const* parameters, double* residual,
                double** jacobians) const override {
    *residual = (*parameters[0] - *parameters[1]) / spread_;
    for (int own = 0; jacobians != nullptr && own < 2; ++own) {
      if (jacobians[own] != nullptr) *jacobians[own] = (own == 0 ? 1 : -1) / spread_;
    }
    return true;
  }

 private:
  double spread_;
};

}  // namespace

/// One fit. Its parameters are log(value / prior), and it evaluates all terms in parallel.
class Solver::Problem final : ceres::EvaluationCallback {
 public:
  Problem(Solver& solver, const std::vector<bool>& held)
      : solver_(solver), logs_(solver.unknowns_.size()), terms_(solver.terms_.size()) {
    for (int index = 0; index < length(logs_); ++index) {
      problem_.AddParameterBlock(&logs_[index], 1);
      problem_.SetParameterBlockConstant(&logs_[index]);
    }
    for (int index = 0; index < length(logs_); ++index) {
      if (unknown(index).spread > 0 && (held.empty() || !held[index])) set_free(index);
    }
    PrepareForEvaluation(false, true);
    for (int term = 0; term < length(terms_); ++term) {
      if (!solver.left_out_[term]) add_residuals(solver.terms_[term], terms_[term]);
    }
  }

  Vector solve() {
    constexpr int max_restarts = 8;
    if (free_.empty()) return values();
    // Once at the start, and again when the other unknowns are near their places.
    scan(&Unknown::needs_scan, {0.6, 1.5, 2.3});
    minimize();
    if (scan(&Unknown::needs_scan, {0.6, 1.5, 2.3})) minimize();
    for (int restart = 0;
         restart < max_restarts && scan(&Unknown::needs_probes, {0.25, 0.5, 0.8, 1.25, 2});
         ++restart)
      minimize();
    for (double& log : logs_) log = std::abs(log) < min_move ? 0 : log;
    return values();
  }

 private:
  [[nodiscard]] const Unknown& unknown(int index) const { return solver_.unknowns_[index]; }
  [[nodiscard]] double lower(int index) const {
    return std::log(unknown(index).least / unknown(index).prior);
  }
  [[nodiscard]] double upper(int index) const {
    return std::log(unknown(index).most / unknown(index).prior);
  }

  [[nodiscard]] Vector values() const {
    Vector all;
    for (const Unknown& each : solver_.unknowns_) all.push_back(each.prior);
    for (const int index : free_) {
      all[index] *= std::exp(logs_[index]);
      if (logs_[index] <= lower(index)) all[index] = unknown(index).least;
      if (logs_[index] >= upper(index)) all[index] = unknown(index).most;
    }
    return all;
  }

  void set_free(int index) {
    free_.push_back(index);
    problem_.SetParameterBlockVariable(&logs_[index]);
    problem_.SetParameterLowerBound(&logs_[index], 0, lower(index));
    problem_.SetParameterUpperBound(&logs_[index], 0, upper(index));
    if (const std::optional<int> parent = unknown(index).parent) {
      problem_.AddResidualBlock(new RelativePrior(unknown(index).spread), nullptr, &logs_[index],
                                &logs_[*parent]);
      return;
    }
    problem_.AddResidualBlock(
        new ceres::NormalPrior(ceres::Matrix::Constant(1, 1, 1 / unknown(index).spread),
                               ceres::Vector::Zero(1)),
        nullptr, &logs_[index]);
  }

  void add_residuals(const Term& term, const TermEvaluation& evaluation) {
    std::vector<double*> blocks;
    blocks.reserve(term.unknowns.size());
    for (const int index : term.unknowns) blocks.push_back(&logs_[index]);
    for (int row = 0; !blocks.empty() && row < length(*evaluation.errors); ++row) {
      // Far from 0 this costs weight * |error| / typical_error: a Laplace distribution.
      problem_.AddResidualBlock(
          new Residual(evaluation, row, length(blocks)),
          new ceres::ScaledLoss(new ceres::SoftLOneLoss(smoothing),
                                term.weight / typical_error / smoothing, ceres::TAKE_OWNERSHIP),
          blocks);
    }
  }

  void PrepareForEvaluation(bool with_jacobians, bool /*is_new_point*/) override {
    const Vector point = values();
    for_each_index(length(terms_), [&](int term) {
      if (solver_.left_out_[term]) return;
      terms_[term].errors = &solver_.errors_at(term, point);
      if (with_jacobians) terms_[term].jacobian = &solver_.jacobian_near(term, point);
    });
  }

  double cost() {
    double total = 0;
    problem_.Evaluate({}, &total, nullptr, nullptr, nullptr);
    return total;
  }

  /// Tries each `chosen` unknown alone at multiples of its value. Returns whether that helped.
  bool scan(bool Unknown::* chosen, std::initializer_list<double> factors) {
    constexpr double min_gain = 0.05;
    const double before = cost();
    double best = before;
    for (const int index : free_) {
      if (!(unknown(index).*chosen)) continue;
      const double start = logs_[index];
      for (const double factor : factors) {
        const double kept = std::exchange(
            logs_[index], std::clamp(start + std::log(factor), lower(index), upper(index)));
        const double tried = cost();
        if (tried >= best) logs_[index] = kept;
        best = std::min(best, tried);
      }
    }
    return before - best >= min_gain;
  }

  /// Ceres projects each step onto the bounds, and so stalls while an unknown presses on one.
  /// Fixes those unknowns, and frees the others. Returns them.
  std::vector<int> fix_active_bounds() {
    for (const int index : free_) problem_.SetParameterBlockVariable(&logs_[index]);
    ceres::Problem::EvaluateOptions options;
    for (const int index : free_) options.parameter_blocks.push_back(&logs_[index]);
    Vector gradient;
    problem_.Evaluate(options, nullptr, nullptr, &gradient, nullptr);
    std::vector<int> active;
    for (int place = 0; place < length(free_); ++place) {
      const int index = free_[place];
      if (gradient[place] > 0 ? logs_[index] > lower(index) : logs_[index] < upper(index)) continue;
      problem_.SetParameterBlockConstant(&logs_[index]);
      active.push_back(index);
    }
    return active;
  }

  void minimize() {
    constexpr int max_active_sets = 6;
    constexpr int max_dense_unknowns = 40;
    ceres::Solver::Options options;
    // With many unknowns each measurement depends on few of them, which suits Ceres's default.
    if (length(free_) <= max_dense_unknowns)
      options.linear_solver_type = ceres::DENSE_NORMAL_CHOLESKY;
    options.logging_type = ceres::SILENT;
    options.function_tolerance = 1e-5;
    options.initial_trust_region_radius = 10;
    options.max_num_line_search_step_size_iterations = 0;  // Each trial would need a Jacobian.
    std::vector<int> active = fix_active_bounds();
    for (int round = 0; round < max_active_sets; ++round) {
      ceres::Solver::Summary summary;
      ceres::Solve(options, &problem_, &summary);
      if (std::exchange(active, fix_active_bounds()) == active) break;
    }
  }

  ceres::Problem::Options problem_options() {
    ceres::Problem::Options options;
    options.evaluation_callback = this;
    return options;
  }

  Solver& solver_;
  Vector logs_;
  std::vector<int> free_;
  std::vector<TermEvaluation> terms_;
  ceres::Problem problem_{problem_options()};
};

Solver::Solver(std::vector<Unknown> unknowns, std::vector<Term> terms)
    : unknowns_(std::move(unknowns)), terms_(std::move(terms)), caches_(terms_.size()) {
  for (Unknown& unknown : unknowns_) {
    if (unknown.spread == 0) continue;
    unknown.prior = std::clamp(unknown.prior, unknown.least, unknown.most);
    if (unknown.least == unknown.most) unknown.spread = 0;
  }
  for (Term& term : terms_)
    std::erase_if(term.unknowns, [&](int unknown) { return unknowns_[unknown].spread == 0; });
}

std::vector<double> Solver::solve(const std::vector<bool>& left_out,
                                  const std::vector<bool>& held) {
  left_out_ = left_out;
  left_out_.resize(terms_.size());
  return Problem(*this, held).solve();
}

std::vector<double> Solver::errors(const std::vector<double>& values) {
  std::vector<Vector> by_term(terms_.size());
  for_each_index(length(terms_), [&](int term) {
    if (!left_out_[term]) by_term[term] = errors_at(term, values);
  });
  Vector all;
  for (const Vector& own : by_term) all.insert(all.end(), own.begin(), own.end());
  return all;
}

Solver::Vector Solver::own_values(int term, const Vector& values) const {
  Vector own;
  for (const int unknown : terms_[term].unknowns) own.push_back(values[unknown]);
  return own;
}

const Solver::Vector& Solver::errors_at(int term, const Vector& values) {
  const Vector own = own_values(term, values);
  std::map<Vector, Vector>& known = caches_[term].errors;
  if (!known.contains(own)) known.emplace(own, terms_[term].errors(values));
  return known.at(own);
}

const Solver::Jacobian& Solver::jacobian_near(int term, const Vector& values) {
  const Vector own = own_values(term, values);
  const Jacobian* nearest = nullptr;
  double least = jacobian_reach;
  for (const auto& [place, jacobian] : caches_[term].jacobians) {
    double distance = 0;
    for (int index = 0; index < length(own); ++index)
      distance = std::max(distance, std::abs(std::log(own[index] / place[index])));
    if (distance > least) continue;
    least = distance;
    nearest = &jacobian;
  }
  if (nearest != nullptr) return *nearest;

  const Vector& errors = errors_at(term, values);
  Jacobian jacobian;
  for (const int unknown : terms_[term].unknowns) {
    Vector beside = values;
    const bool has_room = beside[unknown] * std::exp(difference_step) <= unknowns_[unknown].most;
    const double step = has_room ? difference_step : -difference_step;
    beside[unknown] *= std::exp(step);
    Vector& slope = jacobian.emplace_back(terms_[term].errors(beside));
    for (int row = 0; row < length(slope); ++row) slope[row] = (slope[row] - errors[row]) / step;
  }
  return caches_[term].jacobians[own] = std::move(jacobian);
}

}  // namespace stepcast
