#include "tools/calibrate/measured/bench.h"

#include <fmt/format.h>

namespace stepcast {

bool is_flash2(const std::string& implementation) {
  return same_name(implementation, "flash_attention_2");
}

void check_has_rate(const Settings& machine, const KernelMeasurement& timing) {
  if (timing.family != KernelFamily::memory_bound &&
      !machine.has(fmt::format("cluster.device.flops.{}", name_of(timing.type)))) {
    throw InputError(
        timing.where,
        fmt::format("the timing is in {0}, but {1} has no {0} rate. Is it the right device?",
                    name_of(timing.type), machine.text("cluster.device.name")));
  }
}

Settings bench_settings(Settings machine, const KernelMeasurement& timing) {
  machine.set("software.attention", "flash");
  for (const char* key : {"software.matmul_speed", "software.flash_speed"}) machine.set(key, "1");
  machine.set("software.flash_version", is_flash2(timing.implementation) ? "2" : "latest");
  return machine;
}

double bench_seconds(const KernelMeasurement& timing, const Device& device) {
  Duration total;
  for (const Kernel& kernel : timing.kernels) total += kernel_time(kernel, device);
  return in_seconds(total);
}

}  // namespace stepcast
