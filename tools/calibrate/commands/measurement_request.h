#pragma once

#include "results/command.h"
#include "tools/calibrate/measured/measurements.h"

namespace stepcast {

/// The options that `validate` and `calibrate` share.
struct MeasurementRequest : Request {
  using Request::Request;
  Strings files = declare({{"files", key_type::path(), "", "Files of measurements."},
                           "FILE...",
                           true,
                           true,
                           Option::Position::operand,
                           "the file of measurements"});
  Strings overrides =
      machine_options("Use this cluster, in place of a table's cluster.base.",
                      "Use this software, in place of a table's software.base.", set_option());
  Strings suites = repeated_option("suite", "NAME", "Take only this suite's rows.");
  std::string trust = option_or<std::string>("trust", "LEVEL", "good",
                                             "Take the rows with this trust: good, rough or all.");
  Strings only = repeated_option("only", "NAME", "Take only this device's or system's timings.");
  Format format = format_option();

  [[nodiscard]] Measurements measurements() const {
    return read_measurements(files, {suites, trust, overrides});
  }
};

}  // namespace stepcast
