#pragma once

// The reports of `shard`, one for each of its three uses.

#include "results/report.h"
#include "tools/shard/shard.h"
#include "tools/shard/single_op/listing.h"

namespace stepcast::sharding {

Report strategies_report(const std::vector<ListedStrategy>& strategies,
                         const MeshHardware& hardware);
Report resharding_report(const std::vector<ListedStep>& steps, const MeshHardware& hardware);
/// `prediction` is that of the best plan.
Report plan_report(const ShardResult& result, const Prediction& prediction);
/// The fields of that report that follow those of `run`.
Record plan_fields(const ShardResult& result);

}  // namespace stepcast::sharding
