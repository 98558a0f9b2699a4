#include <cmath>

#include "workload/optimizers/optimizer.h"

namespace stepcast {

/// Without the bias correction, which matters only in the first few steps.
Optimizer adam_optimizer() {
  return {
      .name = "adam",
      .state = {{"moment1", DataType::fp32, -0.01, 0.01}, {"moment2", DataType::fp32, 1e-5, 1e-4}},
      .update = [](double gradient, double& master, std::span<double> moment) {
        constexpr double learning_rate = 0.1;
        constexpr double beta1 = 0.9;
        constexpr double beta2 = 0.95;
        constexpr double epsilon = 1e-8;
        moment[0] = beta1 * moment[0] + (1 - beta1) * gradient;
        moment[1] = beta2 * moment[1] + (1 - beta2) * gradient * gradient;
        master -= learning_rate * moment[0] / (std::sqrt(moment[1]) + epsilon);
      }};
}

}  // namespace stepcast
