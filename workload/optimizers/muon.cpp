// Muon: each of the layers' matrices steps along its orthogonalised momentum, and all other weights
// use Adam. The constants are the defaults of Megatron's optimizer_config.py.

#include <Eigen/Core>
#include <cmath>

#include "workload/optimizers/optimizer.h"

namespace stepcast {
namespace muon {
namespace {

constexpr int newton_schulz_steps = 5;
constexpr double momentum = 0.95;
constexpr double learning_rate = 0.1;

double next_momentum(const MatrixElement& element) {
  return momentum * element.state + (1 - momentum) * element.gradient;
}

/// A quintic Newton-Schulz iteration, which moves every singular value towards 1.
void orthogonalise(std::int64_t rows, std::span<double> values, std::span<double> /*factors*/) {
  // Read by columns, the values are the transpose, which the iteration treats alike.
  Eigen::Map<Eigen::MatrixXd> x(values.data(), std::ssize(values) / rows, rows);
  x /= std::max(x.norm(), 1e-7);
  for (int step = 0; step < newton_schulz_steps; ++step) {
    const Eigen::MatrixXd gram = x.lazyProduct(x.transpose());
    const Eigen::MatrixXd polynomial = -4.7750 * gram + 2.0315 * gram.lazyProduct(gram);
    const Eigen::MatrixXd next = 3.4445 * x + polynomial.lazyProduct(x);
    x = next;
  }
}

/// The Gram matrix is taken along the shorter side.
std::vector<MatrixRule::Matmul> matmuls(std::int64_t rows, std::int64_t columns) {
  const std::int64_t side = std::min(rows, columns);
  const std::int64_t other = std::max(rows, columns);
  return {{side, side, other, newton_schulz_steps},
          {side, side, side, newton_schulz_steps},
          {side, other, side, newton_schulz_steps}};
}

}  // namespace
}  // namespace muon

Optimizer muon_optimizer() {
  Optimizer optimizer = adam_optimizer();
  optimizer.name = "muon";
  optimizer.matrices = {
      .state = {"momentum", DataType::fp32, -0.01, 0.01},
      .summarise =
          [](const MatrixElement& element, std::span<double> summary) {
            summary[element.row * element.columns + element.column] = muon::next_momentum(element);
          },
      .finish = muon::orthogonalise,
      .matmuls = muon::matmuls,
      .step =
          [](MatrixElement& element, std::span<const double> summary) {
            element.state = muon::next_momentum(element);
            return -muon::learning_rate * summary[element.row * element.columns + element.column];
          }};
  return optimizer;
}

}  // namespace stepcast
