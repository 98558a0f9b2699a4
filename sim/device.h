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
  /// The device's share of what the host's CPUs read and write of that.
  Bandwidth host_memory_bandwidth;
  /// Dense, by the type of the operands.
  std::map<DataType, FlopRate> peak;
  KernelRates rates;
};

/// What the inner loop of a matmul in this type sustains.
FlopRate matmul_rate(const Device& device, DataType type);

/// The length of documents in a micro-batch, and its mean over all. Each is that of equal documents
/// which take the same work under causal attention.
struct DocumentLength {
  double own = 1;
  double mean = 1;
};

/// The kernel as it runs on such a micro-batch.
Kernel on_documents(Kernel kernel, const DocumentLength& documents);

/// The kernel of a rank whose experts receive this share of the tokens that it was sized for.
Kernel on_share_of_tokens(Kernel kernel, double share);

/// The overhead, and then the longer of arithmetic and memory traffic. A recorded duration is
/// taken as it is.
Duration kernel_time(const Kernel& kernel, const Device& device);

}  // namespace stepcast
