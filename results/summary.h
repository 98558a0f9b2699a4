#pragma once

// A simulation's results as text for a person.

#include "scenario/simulate.h"

namespace stepcast {

/// "dp 8 x tp 4 x pp 2, 1f1b, zero 1, recompute none".
std::string describe_layout(const Job& job);

std::string run_text(const Scenario& scenario, const Prediction& prediction);
/// The step's time, its throughput if that is known, and its parts as bars.
std::string times_text(const Prediction& prediction);
std::string memory_text(Bytes capacity, const Prediction& prediction);
/// One line of a bar chart, with its label, amount and percentage.
std::string share_line(std::string_view label, const std::string& amount, double share);
/// The columns "Compute", "Exposed comm" and "Bubble" of a table of stages.
std::string time_columns(const MeanTimes& times);
inline constexpr const char* time_headings = "    Compute  Exposed comm     Bubble";

}  // namespace stepcast
