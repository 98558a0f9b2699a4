#pragma once

// The flags that `validate` and `calibrate` share.

#include "cli/command.h"
#include "planner/measured/measurements.h"

namespace stepcast::cli {

inline constexpr Flag cluster_flag{"cluster", "NAME|FILE",
                                   "the cluster, in place of a table's cluster.base"};
inline constexpr Flag software_flag{"software", "NAME|FILE", "likewise, the software"};
inline constexpr Flag suite_flag{"suite", "NAME", "take only this suite's rows; may be repeated",
                                 true};
inline constexpr Flag trust_flag{"trust", "LEVEL",
                                 "take the rows of this trust: good (the default), rough or all"};
inline constexpr Flag only_flag{
    "only", "NAME", "take only this device's or system's timings; may be repeated", true};

inline RunSelection run_selection(const Request& request) {
  RunSelection selection{.suites = request.values("suite"), .overrides = request.overrides()};
  if (request.has("trust")) selection.trust = request.value("trust");
  return selection;
}

inline Measurements given_measurements(const Request& request) {
  std::vector<std::string> paths{request.required_operand("the file of measurements")};
  paths.insert(paths.end(), request.further_operands.begin(), request.further_operands.end());
  return read_measurements(paths, run_selection(request));
}

}  // namespace stepcast::cli
