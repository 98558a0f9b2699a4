#include "workload/optimizers/optimizer.h"

namespace stepcast {

/// Stochastic gradient descent with momentum, as Megatron's `--optimizer sgd`.
Optimizer sgd_optimizer() {
  return {.name = "sgd",
          .state = {{"momentum", DataType::fp32, -0.01, 0.01}},
          .update = [](double gradient, double& master, std::span<double> velocity) {
            constexpr double learning_rate = 0.1;
            constexpr double momentum = 0.9;
            velocity[0] = momentum * velocity[0] + gradient;
            master -= learning_rate * velocity[0];
          }};
}

}  // namespace stepcast
