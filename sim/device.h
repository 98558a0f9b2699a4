#pragma once

#include <map>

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

  double matmul_efficiency = 1;
  double attention_efficiency = 1;
  double memory_efficiency = 1;
  /// Spent on the device by every kernel, however small.
  Duration kernel_overhead;
};

/// The overhead, and then the longer of arithmetic and memory traffic. A recorded duration is
/// taken as it is.
Duration kernel_time(const Kernel& kernel, const Device& device);

}  // namespace stepcast
