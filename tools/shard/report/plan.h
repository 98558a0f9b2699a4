#pragma once

// What `shard` found for a config. `prediction` is that of its best plan.

#include "results/record.h"
#include "tools/shard/shard.h"

namespace stepcast::sharding {

/// What follows the fields of `run`.
Record plan_fields(const ShardResult& result);
/// `strategies`, `reshardings` and `meshes`.
std::vector<Table> plan_tables(const ShardResult& result);

void write_plan_summary(std::ostream& out, const ShardResult& result, const Prediction& prediction);
/// Empty if the best plan fits.
std::string no_plan_fits(const ShardResult& result);

}  // namespace stepcast::sharding
