#include "sim/device.h"

#include <algorithm>

#include "workload/program/kernels.h"

namespace stepcast {

Duration kernel_time(const Kernel& kernel, const Device& device) {
  const auto time = [&]<class Cost>(const Cost& cost) {
    if constexpr (std::is_same_v<Cost, Duration>) {
      return cost;
    } else if constexpr (std::is_same_v<Cost, HostCopy>) {
      return cost.size / device.host_bandwidth;
    } else {
      const double efficiency = std::is_same_v<Cost, AttentionShape> ? device.attention_efficiency
                                                                     : device.matmul_efficiency;
      const Flops flops = flops_of(kernel);
      const Duration arithmetic =
          flops.count > 0 ? flops / (device.peak.at(cost.type) * efficiency) : Duration();
      const Duration traffic = cost.traffic / (device.memory_bandwidth * device.memory_efficiency);
      return device.kernel_overhead + std::max(arithmetic, traffic);
    }
  };
  return std::visit(time, kernel);
}

}  // namespace stepcast
