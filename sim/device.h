#pragma once

#include <map>

#include "sim/kernel_rates.h"
#include "workload/program/program.h"

namespace stepcast {

/// An NPU's data sheet, and how much of it kernels reach.
struct Device {
  Bytes memory;
  Bandwidth memory_bandwidth;
  /// To the host's memory.
  Bandwidth host_bandwidth;
  /// Dense, by the type of the operands.
  std::map<DataType, FlopRate> peak;
  KernelRates rates;
};

/// What the inner loop of a matmul in this type sustains.
FlopRate matmul_rate(const Device& device, DataType type);

/// The overhead, and then the longer of arithmetic and memory traffic. A recorded duration is
/// taken as it is.
Duration kernel_time(const Kernel& kernel, const Device& device);

}  // namespace stepcast
