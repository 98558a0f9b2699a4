#pragma once

// A comparison's options as rows of results.

#include "results/record.h"
#include "tools/compare/compare.h"

namespace stepcast {

/// All but the columns that depend on the other options. With several jobs, the figures of the
/// whole run are their sums, and the others are the longest job's.
Record option_fields(const Study& study, const ClusterOption& option, const Goal& goal);

/// A row for each job of each option.
std::vector<Record> job_rows(const Study& study, std::span<const ClusterOption> options);

}  // namespace stepcast
