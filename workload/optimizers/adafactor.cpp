// Adafactor without a first moment. A matrix's second moment is kept only as its means along the
// rows and along the columns.

#include <cmath>
#include <numeric>

#include "workload/optimizers/optimizer.h"

namespace stepcast {
namespace adafactor {
namespace {

constexpr double learning_rate = 0.1;
constexpr double decay = 0.8;

void summarise(const MatrixElement& element, std::span<double> means) {
  const double square = element.gradient * element.gradient;
  means[element.row] += square / static_cast<double>(element.columns);
  means[element.rows + element.column] += square / static_cast<double>(element.rows);
}

/// Leaves factors whose product is an element's second moment.
void finish(std::int64_t rows, std::span<double> means, std::span<double> factors) {
  for (std::size_t i = 0; i < means.size(); ++i)
    means[i] = factors[i] = decay * factors[i] + (1 - decay) * means[i];
  const double mean =
      std::accumulate(means.begin(), means.begin() + rows, 0.0) / static_cast<double>(rows);
  for (std::int64_t row = 0; row < rows && mean > 0; ++row) means[row] /= mean;
}

double step(MatrixElement& element, std::span<const double> factors) {
  return -learning_rate * element.gradient /
         std::sqrt(factors[element.row] * factors[element.rows + element.column]);
}

}  // namespace
}  // namespace adafactor

/// Clipping the update by its root mean square takes one more pass over the gradient.
Optimizer adafactor_optimizer() {
  return {.name = "adafactor",
          .state = {{"moment2", DataType::fp32, 1e-5, 1e-4}},
          .gradient_passes = 2,
          .update =
              [](double gradient, double& master, std::span<double> moment) {
                moment[0] =
                    adafactor::decay * moment[0] + (1 - adafactor::decay) * gradient * gradient;
                if (moment[0] > 0)
                  master -= adafactor::learning_rate * gradient / std::sqrt(moment[0]);
              },
          .matrices = MatrixRule{.covers_embeddings = true,
                                 .is_factored = true,
                                 .state = {"factors", DataType::fp32, 1e-5, 1e-4},
                                 .summarise = adafactor::summarise,
                                 .finish = adafactor::finish,
                                 .step = adafactor::step}};
}

}  // namespace stepcast
