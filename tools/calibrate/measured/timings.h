#pragma once

// Tables of kernel and collective timings. docs/reference/measurements.md gives their columns.

#include "core/csv_table.h"
#include "tools/calibrate/measured/nccl_tests.h"
#include "workload/program/program.h"

namespace stepcast {

enum class KernelFamily : std::uint8_t { matmul, fp8_matmul, attention, memory_bound };
template <>
inline constexpr auto enum_names<KernelFamily> =
    std::array{"matmul", "fp8 matmul", "attention", "memory-bound"};

struct KernelMeasurement {
  KernelFamily family = KernelFamily::matmul;
  /// Two, if forward and backward were timed together.
  std::vector<Kernel> kernels;
  DataType type = DataType::bf16;
  double seconds = 0;
  /// Labels, any of which may be empty: the part, who timed it, and whose kernel it is.
  std::string device;
  std::string source;
  std::string implementation;
  /// Whether it is in the half of all shapes that tests a fit to the other half.
  bool held_out = false;
  Location where;
  /// Timed too briefly for the device to throttle as it does in training.
  bool is_burst = false;
};

/// Without its time and its labels.
KernelMeasurement matmul_measurement(const MatmulShape& shape);

/// Large enough that arithmetic, not the launch, takes its time on any accelerator.
bool is_long_matmul(const KernelMeasurement& timing);

/// A table of matmuls, attention or memory-bound kernels. Leaves out fp8 attention, which is not
/// modelled.
std::vector<KernelMeasurement> read_kernel_timings(const CsvTable& table,
                                                   std::vector<std::string>& warnings);

std::vector<CollectiveMeasurement> read_collective_timings(const CsvTable& table,
                                                           std::vector<std::string>& warnings);

}  // namespace stepcast
