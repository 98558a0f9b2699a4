#pragma once

// What a cluster's links carried. The simulation must have run with `EngineOptions::links`.

#include "results/report.h"
#include "scenario/simulate.h"

namespace stepcast {

/// A row for each link that carried anything.
void write_links_csv(std::ostream& out, const Scenario& scenario, const Prediction& prediction);
/// Adds the most congested links, and then the busiest, as a table and as text. Links with equal
/// loads share a row.
void add_hottest_links(Report& report, const Scenario& scenario, const Prediction& prediction);

}  // namespace stepcast
