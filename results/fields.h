#pragma once

// The names and values of a simulation's results. The docs explain each.

#include "results/record.h"
#include "scenario/simulate.h"

namespace stepcast {

inline constexpr std::int64_t results_version = 1;

struct SimulatedRun {
  Scenario scenario;
  Prediction prediction;
};

Record degree_fields(const Layout& layout);
Record time_fields(const MeanTimes& times);
Record peak_fields(const PeakMemory& memory);
/// The times, the peak, and the memory of each kind at the peak.
Record usage_fields(const Usage& usage);
/// The mean times, and `bubble_fraction`.
Record step_fields(const Prediction& prediction);
/// `status` and `reason`.
Record status_fields(bool fits, Bytes capacity, const Prediction& prediction);
/// What rank 0 communicates.
Table collectives_table(const Program& program);

/// The scalar fields of `run`: a row of results.csv.
Record run_record(const Scenario& scenario, const Prediction& prediction);
/// `stages` and `collectives`.
std::vector<Table> run_tables(const Prediction& prediction);

/// The reasons why this prediction is less reliable than most. Every output takes them from here.
std::vector<std::string> caveats_of(const Scenario& scenario, const Prediction& prediction);
/// The device's name, or the names of the stages' devices.
const std::string& device_label(const Settings& settings);

/// An object of dotted keys, whose values are texts or lists of them.
Table keys_table(const char* name, const Settings::Map& keys);

/// A config key's value as a field, so that a number or a switch has that type in JSON too.
Field typed_field(const std::string& key, const std::string& text);

}  // namespace stepcast
