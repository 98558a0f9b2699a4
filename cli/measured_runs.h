#pragma once

// The flags that `validate` and `calibrate` share.

#include "cli/command.h"
#include "tools/calibrate/measured/measurements.h"

namespace stepcast::cli {

inline std::vector<Flag> measurement_flags(std::initializer_list<Flag> further) {
  std::vector<Flag> flags{
      {"cluster", "NAME|FILE", "the cluster, in place of a table's cluster.base"},
      {"software", "NAME|FILE", "likewise, the software"},
      {"suite", "NAME", "take only this suite's rows; may be repeated", true},
      {"trust", "LEVEL", "take the rows of this trust: good (the default), rough or all"},
      {"only", "NAME", "take only this device's or system's timings; may be repeated", true},
      set_flag,
      format_flag};
  flags.insert(flags.end(), further);
  return flags;
}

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
