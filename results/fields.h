#pragma once

// The names and values of results. docs/results.md explains each.

#include "results/record.h"
#include "scenario/analysis/explain.h"
#include "scenario/simulate.h"

namespace stepcast {

inline constexpr std::int64_t results_version = 1;

Record degree_fields(const Layout& layout);
Record time_fields(const MeanTimes& times);
Record peak_fields(const PeakMemory& memory);
/// Those two, and what is held at the peak.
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
/// `critical_path`, `peak_tensors` and `doublings`.
std::vector<Table> explanation_tables(const Explanation& explanation);
void write_devices_csv(std::ostream& out, const Scenario& scenario, const Prediction& prediction);

/// A config key's value as a field. A number or a switch is one in JSON too.
Field typed_field(const std::string& key, const std::string& text);

}  // namespace stepcast
