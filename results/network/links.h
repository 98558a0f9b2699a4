#pragma once

// What a cluster's links carried. These need a prediction with the links' accounts.

#include "results/record.h"
#include "scenario/simulate.h"

namespace stepcast {

inline constexpr std::string_view links_opening = "from,to,tier,";

/// A row for each link that carried anything.
void write_links_csv(std::ostream& out, const Scenario& scenario, const Prediction& prediction);
/// One of each kind that is used alike, with their `count`: the most congested, then the busiest.
Table hottest_links(const Scenario& scenario, const Prediction& prediction);
void write_hottest_links(std::ostream& out, const Table& hottest);

}  // namespace stepcast
