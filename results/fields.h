#pragma once

// The names and values of results. docs/results.md explains each.

#include "results/record.h"
#include "scenario/analysis/explain.h"
#include "scenario/lone_collective.h"
#include "scenario/simulate.h"
#include "workload/numeric/verify.h"

namespace stepcast {

inline constexpr std::int64_t results_version = 1;

Record time_fields(const MeanTimes& times);
Record peak_fields(const PeakMemory& memory);
/// Both, and what is held at the peak.
Record usage_fields(const Usage& usage);
/// Empty if the job fits.
std::string misfit_reason(Bytes capacity, const Prediction& prediction);
/// What rank 0 communicates.
Table collectives_table(const Program& program);

/// The scalar fields of `run`: a row of results.csv.
Record run_record(const Scenario& scenario, const Prediction& prediction);
/// `stages` and `collectives`.
std::vector<Table> run_tables(const Prediction& prediction);
/// `critical_path`, `peak_tensors` and `doublings`.
std::vector<Table> explanation_tables(const Explanation& explanation);
void write_devices_csv(std::ostream& out, const Scenario& scenario, const Prediction& prediction);

Record collective_record(const LoneCollective& collective, const CollectiveTiming& timing);
/// `checked` is the shrunken job.
Record verify_record(const Job& checked, const Verification& verification);

}  // namespace stepcast
