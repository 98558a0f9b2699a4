#pragma once

// Reverse-mode differentiation of scalar code. An operator whose kernel fuses a long formula writes
// only that formula, and `verify` gets the values of its gradient from a tape.

#include <cmath>
#include <vector>

namespace stepcast {

class Tape {
 public:
  static constexpr int constant = -1;

  /// Adds a value with these slopes with respect to earlier ones, and returns its index.
  int record(int a = constant, double slope_a = 0, int b = constant, double slope_b = 0) {
    nodes_.push_back({a, b, slope_a, slope_b});
    return static_cast<int>(nodes_.size()) - 1;
  }

  /// By index: the slope of the value `result` with respect to each value.
  [[nodiscard]] std::vector<double> slopes_of(int result) const {
    std::vector<double> slopes(nodes_.size());
    if (result != constant) slopes[result] = 1;
    for (int index = result; index >= 0; --index) {
      const Node& node = nodes_[index];
      if (node.a != constant) slopes[node.a] += node.slope_a * slopes[index];
      if (node.b != constant) slopes[node.b] += node.slope_b * slopes[index];
    }
    return slopes;
  }

 private:
  struct Node {
    int a;
    int b;
    double slope_a;
    double slope_b;
  };

  std::vector<Node> nodes_;
};

/// A number that records how it was computed, if it depends on one that is on a tape.
class Traced {
 public:
  Traced(double value = 0) : value_(value) {}  // NOLINT(*-explicit-*)
  Traced(double value, Tape& tape) : value_(value), tape_(&tape), index_(tape.record()) {}

  [[nodiscard]] double value() const { return value_; }
  [[nodiscard]] int index() const { return index_; }

  /// A function of this number, and perhaps of `other`, from its value and its slopes there.
  [[nodiscard]] Traced then(double value, double slope, const Traced& other = {},
                            double other_slope = 0) const {
    Traced result(value);
    result.tape_ = tape_ != nullptr ? tape_ : other.tape_;
    if (result.tape_ != nullptr)
      result.index_ = result.tape_->record(index_, slope, other.index_, other_slope);
    return result;
  }

  friend Traced operator+(const Traced& a, const Traced& b) {
    return a.then(a.value_ + b.value_, 1, b, 1);
  }
  friend Traced operator-(const Traced& a, const Traced& b) {
    return a.then(a.value_ - b.value_, 1, b, -1);
  }
  friend Traced operator*(const Traced& a, const Traced& b) {
    return a.then(a.value_ * b.value_, b.value_, b, a.value_);
  }
  friend Traced operator/(const Traced& a, const Traced& b) {
    const double ratio = a.value_ / b.value_;
    return a.then(ratio, 1 / b.value_, b, -ratio / b.value_);
  }
  Traced& operator+=(const Traced& term) { return *this = *this + term; }

  friend Traced exp(const Traced& x) { return x.then(std::exp(x.value_), std::exp(x.value_)); }
  friend Traced log(const Traced& x) { return x.then(std::log(x.value_), 1 / x.value_); }
  friend Traced sqrt(const Traced& x) {
    return x.then(std::sqrt(x.value_), 0.5 / std::sqrt(x.value_));
  }
  friend Traced logistic(const Traced& x) { return 1 / (1 + exp(0 - x)); }
  friend Traced softplus(const Traced& x) { return log(1 + exp(x)); }

 private:
  double value_;
  Tape* tape_ = nullptr;
  int index_ = Tape::constant;
};

}  // namespace stepcast
