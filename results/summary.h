#pragma once

// Results as text for a person.

#include <iosfwd>

#include "scenario/analysis/explain.h"
#include "scenario/analysis/remedies.h"

namespace stepcast {

/// "dp 8 x tp 4 x pp 2, 1f1b, zero 1, recompute none".
std::string describe_layout(const Job& job);

void write_run_summary(std::ostream& out, const Scenario& scenario, const Prediction& prediction);
/// `faster` is the step under a balanced split.
void write_faster_split(std::ostream& out, const Scenario& scenario, const Prediction& prediction,
                        const Prediction& faster);
/// For a job that doesn't fit.
void write_remedies(std::ostream& out, const Scenario& scenario, const Prediction& prediction,
                    const std::vector<Remedy>& remedies);
void write_explanation(std::ostream& out, const Prediction& prediction,
                       const Explanation& explanation);

/// The presets' names, by kind.
void write_preset_list(std::ostream& out);

/// The step's time, its throughput if that is known, and its parts as bars.
void write_times(std::ostream& out, const Prediction& prediction);
void write_memory(std::ostream& out, Bytes capacity, const Prediction& prediction);

}  // namespace stepcast
