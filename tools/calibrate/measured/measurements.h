#pragma once

#include "tools/calibrate/measured/runs.h"
#include "tools/calibrate/measured/timings.h"

namespace stepcast {

/// Everything that a calibration is given.
struct Measurements {
  std::vector<KernelMeasurement> kernels;
  std::vector<CollectiveMeasurement> collectives;
  std::vector<MeasuredRun> runs;
  /// Tables that describe the machines behind the timings: see docs/how-it-works/costs.md.
  std::vector<CsvTable> systems;
  std::vector<CsvTable> hardware;
  std::vector<std::string> warnings;
};

/// Reads nccl-tests output, training logs, the profiler's traces and tables, told apart by their
/// content.
Measurements read_measurements(const std::vector<std::string>& paths,
                               const RunSelection& selection);

/// The timings of the devices or systems that `only` names. Without it, all must be of one.
std::vector<KernelMeasurement> chosen_kernels(const Measurements& measurements,
                                              const std::vector<std::string>& only);
std::vector<CollectiveMeasurement> chosen_collectives(const Measurements& measurements,
                                                      const std::vector<std::string>& only);

/// The cluster and the software of the first run or, without one, those that the overrides name.
Settings measured_machine(const std::vector<MeasuredRun>& runs,
                          const std::vector<std::string>& overrides);

}  // namespace stepcast
