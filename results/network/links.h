#pragma once

// A cluster's links: what they carried, and how they are wired.

#include "results/record.h"
#include "scenario/simulate.h"

namespace stepcast {

inline constexpr std::string_view links_opening = "from,to,tier,";

// These need a prediction with the links' accounts.
/// A row for each link that carried anything.
void write_links_csv(std::ostream& out, const Scenario& scenario, const Prediction& prediction);
/// One of each kind that is used alike, with their `count`: the most congested, then the busiest.
Table hottest_links(const Scenario& scenario, const Prediction& prediction);
void write_hottest_links(std::ostream& out, const Table& hottest);

/// `devices`, `domains`, and where there are such to count, `switches` and `cables`.
Record fabric_record(const Fabric& fabric, int devices);
void write_fabric_summary(std::ostream& out, const Fabric& fabric, int devices);
void write_fabric_dot(std::ostream& out, const Fabric& fabric, int devices);

}  // namespace stepcast
