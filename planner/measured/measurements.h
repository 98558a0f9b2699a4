#pragma once

#include "planner/measured/runs.h"
#include "planner/measured/timings.h"

namespace stepcast {

/// Everything that a calibration is given.
struct Measurements {
  std::vector<KernelMeasurement> kernels;
  std::vector<CollectiveMeasurement> collectives;
  std::vector<MeasuredRun> runs;
  /// Tables that describe the machines behind the timings: see docs/calibrate.md.
  std::vector<CsvTable> systems;
  std::vector<CsvTable> hardware;
  std::vector<std::string> warnings;
};

/// Reads nccl-tests output, Megatron logs and tables, told apart by their content.
Measurements read_measurements(const std::vector<std::string>& paths,
                               const RunSelection& selection);

}  // namespace stepcast
