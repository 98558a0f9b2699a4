#include "tools/calibrate/fits/solver.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/integers.h"
#include "core/parallel.h"

namespace stepcast {
namespace {

/// The mean absolute error that a sound model is expected to leave.
constexpr double typical_error = 0.04;
/// Below this, an error counts by its square, which keeps the cost smooth.
constexpr double smoothing = 0.01;
/// In an unknown's logarithm: the step for a slope, and the least that is worth taking.
constexpr double slope_step = 0.03;
constexpr double least_step = 0.001;
/// How far from where they were measured slopes still hold.
constexpr double slope_reach = 0.12;
constexpr double least_gain = 0.05;
constexpr int most_rounds = 25;

double smooth_size(double error) { return std::hypot(error, smoothing); }

/// The most that a logarithm differs by.
double distance(const std::vector<double>& from, const std::vector<double>& to) {
  double most = 0;
  for (int place = 0; place < length(from); ++place)
    most = std::max(most, std::abs(std::log(to[place] / from[place])));
  return most;
}

/// Adds a term to the normal equations, each error weighted by the size that `step` leaves of it.
void add_to_equations(const Term& term, const std::vector<double>& errors,
                      const std::vector<std::vector<double>>& slopes, const Eigen::VectorXd& step,
                      Eigen::MatrixXd& normal, Eigen::VectorXd& pull) {
  const std::vector<int>& own = term.unknowns;
  for (int row = 0; row < length(errors); ++row) {
    double expected = errors[row];
    for (int a = 0; a < length(own); ++a) expected += slopes[a][row] * step[own[a]];
    const double weight = term.weight / typical_error / smooth_size(expected);
    for (int a = 0; a < length(own); ++a) {
      const double weighted = weight * slopes[a][row];
      pull[own[a]] -= weighted * errors[row];
      for (int b = 0; b < length(own); ++b) normal(own[a], own[b]) += weighted * slopes[b][row];
    }
  }
}

}  // namespace

Solver::Solver(std::vector<Unknown> unknowns, std::vector<Term> terms)
    : unknowns_(std::move(unknowns)), terms_(std::move(terms)), known_(terms_.size()) {
  for (Unknown& unknown : unknowns_) {
    if (unknown.spread > 0) unknown.prior = std::clamp(unknown.prior, unknown.least, unknown.most);
  }
  for (Term& term : terms_)
    std::erase_if(term.unknowns, [&](int unknown) { return unknowns_[unknown].spread == 0; });
  given_ = unknowns_;
}

std::vector<double> Solver::errors(const std::vector<double>& values) {
  std::vector<double> all;
  for (const Vector& own : point_at(values).errors) all.insert(all.end(), own.begin(), own.end());
  return all;
}

Solver::Vector Solver::own_values(int term, const Vector& values) const {
  Vector own;
  for (const int unknown : terms_[term].unknowns) own.push_back(values[unknown]);
  return own;
}

const Solver::Vector& Solver::errors_at(int term, const Vector& values) {
  const Vector own = own_values(term, values);
  std::map<Vector, Vector>& known = known_[term].errors;
  if (!known.contains(own)) known.emplace(own, terms_[term].errors(values));
  return known.at(own);
}

const Solver::Slopes& Solver::slopes_near(int term, const Vector& values) {
  const Vector own = own_values(term, values);
  const Slopes* nearest = nullptr;
  double least = slope_reach;
  for (const auto& [place, slopes] : known_[term].slopes) {
    if (const double apart = distance(place, own); apart <= least) {
      least = apart;
      nearest = &slopes;
    }
  }
  if (nearest != nullptr) return *nearest;

  const Vector& errors = errors_at(term, values);
  Slopes slopes;
  for (const int unknown : terms_[term].unknowns) {
    Vector beside = values;
    const bool has_room = beside[unknown] * std::exp(slope_step) <= unknowns_[unknown].most;
    const double step = has_room ? slope_step : -slope_step;
    beside[unknown] *= std::exp(step);
    Vector& slope = slopes.emplace_back(terms_[term].errors(beside));
    for (int row = 0; row < length(slope); ++row) slope[row] = (slope[row] - errors[row]) / step;
  }
  return known_[term].slopes[own] = std::move(slopes);
}

Solver::Point Solver::point_at(Vector values) {
  Point point{std::move(values), std::vector<Vector>(terms_.size())};
  for_each_index(length(terms_), [&](int term) {
    if (!left_out_[term]) point.errors[term] = errors_at(term, point.values);
  });
  for (int term = 0; term < length(terms_); ++term) {
    for (const double error : point.errors[term])
      point.cost += terms_[term].weight * smooth_size(error) / typical_error;
  }
  for (int index = 0; index < length(unknowns_); ++index) {
    const Unknown& unknown = unknowns_[index];
    if (unknown.spread > 0)
      point.cost += std::pow(std::log(point.values[index] / unknown.prior) / unknown.spread, 2) / 2;
  }
  return point;
}

double Solver::scan(Point& point, bool Unknown::* chosen, std::initializer_list<double> factors) {
  const double before = point.cost;
  for (int index = 0; index < length(unknowns_); ++index) {
    const Unknown& unknown = unknowns_[index];
    if (!(unknown.*chosen) || unknown.spread == 0) continue;
    const double start = point.values[index];
    for (const double factor : factors) {
      Vector values = point.values;
      values[index] = std::clamp(start * factor, unknown.least, unknown.most);
      if (Point tried = point_at(values); tried.cost < point.cost) point = std::move(tried);
    }
  }
  return before - point.cost;
}

// Iteratively reweighted least squares on the linear model. An unknown that passes a bound or the
// radius is held there while the others adapt.
Solver::Vector Solver::best_step(const Point& from, const std::vector<Slopes>& slopes,
                                 double radius) const {
  constexpr int reweightings = 20;
  constexpr double held = 1e9;
  const int count = length(unknowns_);
  Eigen::VectorXd step = Eigen::VectorXd::Zero(count);
  std::vector<bool> is_held(count);
  for (int round = 0; round < reweightings; ++round) {
    Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(count, count);
    Eigen::VectorXd pull = Eigen::VectorXd::Zero(count);
    for (int term = 0; term < length(terms_); ++term)
      add_to_equations(terms_[term], from.errors[term], slopes[term], step, normal, pull);
    for (int index = 0; index < count; ++index) {
      const Unknown& unknown = unknowns_[index];
      const bool is_free = unknown.spread > 0 && !is_held[index];
      const double stiffness = is_free ? 1 / (unknown.spread * unknown.spread) : held;
      normal(index, index) += stiffness;
      pull[index] +=
          stiffness * (is_free ? std::log(unknown.prior / from.values[index]) : step[index]);
    }
    step = normal.ldlt().solve(pull);
    for (int index = 0; index < count; ++index) {
      const Unknown& unknown = unknowns_[index];
      if (unknown.spread == 0) continue;
      const double allowed =
          std::clamp(step[index], std::max(-radius, std::log(unknown.least / from.values[index])),
                     std::min(radius, std::log(unknown.most / from.values[index])));
      if (std::exchange(step[index], allowed) != allowed && round >= 2) is_held[index] = true;
    }
  }
  Vector values = from.values;
  for (int index = 0; index < count; ++index) {
    const Unknown& unknown = unknowns_[index];
    if (unknown.spread > 0 && std::abs(step[index]) >= least_step)
      values[index] =
          std::clamp(values[index] * std::exp(step[index]), unknown.least, unknown.most);
  }
  return values;
}

double Solver::descend(Point& point, double& radius) {
  std::vector<Slopes> slopes(terms_.size());
  for_each_index(length(terms_), [&](int term) {
    if (!point.errors[term].empty()) slopes[term] = slopes_near(term, point.values);
  });
  constexpr int attempts = 4;
  for (int attempt = 0; attempt < attempts; ++attempt, radius /= 3) {
    Point tried = point_at(best_step(point, slopes, radius));
    if (tried.values == point.values) break;
    if (tried.cost >= point.cost) continue;
    radius = std::min(1.0, radius * 2);
    const double gain = point.cost - tried.cost;
    point = std::move(tried);
    return gain;
  }
  return 0;
}

std::vector<double> Solver::solve(const std::vector<bool>& left_out,
                                  const std::vector<bool>& held) {
  unknowns_ = given_;
  for (int index = 0; index < length(held); ++index) {
    if (held[index]) unknowns_[index].spread = 0;
  }
  left_out_ = left_out;
  left_out_.resize(terms_.size());
  Vector priors;
  for (const Unknown& unknown : unknowns_) priors.push_back(unknown.prior);
  Point point = point_at(priors);
  constexpr double first_radius = 0.5;
  double radius = first_radius;
  for (int round = 0; round < most_rounds; ++round) {
    // Once at the start, and again when the others are near their places.
    if (round == 0 || round == 3) scan(point, &Unknown::needs_scan, {0.6, 1.5, 2.3});
    if (descend(point, radius) >= least_gain || round < 3) continue;
    if (scan(point, &Unknown::needs_probes, {0.25, 0.5, 0.8, 1.25, 2}) < least_gain) break;
    radius = first_radius;
  }
  return point.values;
}

}  // namespace stepcast
