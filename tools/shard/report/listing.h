#pragma once

// A lone operator's strategies and a lone resharding, as records and as text.

#include "results/record.h"
#include "tools/shard/single_op/listing.h"

namespace stepcast::sharding {

/// `strategies`, each with its `collectives`.
Table strategies_table(const std::vector<ListedStrategy>& strategies);
/// The same rows for a CSV file, with the collectives in one cell.
std::vector<Record> strategy_rows(const std::vector<ListedStrategy>& strategies);
void write_strategies(std::ostream& out, const std::vector<ListedStrategy>& strategies,
                      const std::string& cluster);

std::vector<Record> step_rows(const std::vector<ListedStep>& steps);
Record resharding_record(const std::vector<ListedStep>& steps);
void write_resharding(std::ostream& out, const std::vector<ListedStep>& steps,
                      const std::string& cluster);

}  // namespace stepcast::sharding
