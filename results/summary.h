#pragma once

// Results as text for a person.

#include <iosfwd>

#include "scenario/analysis/explain.h"
#include "scenario/analysis/remedies.h"
#include "scenario/lone_collective.h"
#include "workload/numeric/verify.h"

namespace stepcast {

/// "dp 8 x tp 4 x pp 2, 1f1b, zero 1, recompute none".
std::string describe_layout(const Job& job);

void write_run_summary(std::ostream& out, const Scenario& scenario, const Prediction& prediction);
/// For a job that doesn't fit.
void write_remedies(std::ostream& out, const Scenario& scenario, const Prediction& prediction,
                    const std::vector<Remedy>& remedies);
void write_explanation(std::ostream& out, const Prediction& prediction,
                       const Explanation& explanation);

void write_collective_summary(std::ostream& out, const LoneCollective& collective,
                              const CollectiveTiming& timing);

/// `checked` is the shrunken job.
void write_verify_summary(std::ostream& out, const Job& checked, const Verification& verification);

/// The presets' names, by kind.
void write_preset_list(std::ostream& out);

/// Compute, exposed communication and bubble, with bars.
void write_time_shares(std::ostream& out, const Prediction& prediction);
/// Those, under the step's time and throughput.
void write_times(std::ostream& out, const Prediction& prediction);
void write_memory(std::ostream& out, Bytes capacity, const Prediction& prediction);

}  // namespace stepcast
