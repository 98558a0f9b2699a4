#pragma once

// The rows of `sweep`, `search` and `compare`: a run's fields, and their own around them.

#include "planner/compare/compare.h"
#include "results/record.h"

namespace stepcast {

/// Simulates the combination. One that can't run is a row too.
Record sweep_record(const Study& study, const std::vector<const Choice*>& choices,
                    LoweringCache& cache);

std::vector<Record> search_records(const Study& study, const SearchResult& result);
/// What JSON has beside the rows.
Record search_counts(const SearchResult& result);

std::vector<Record> comparison_records(const Study& study, const ClusterComparison& comparison);

/// For a search on `devices` in which nothing fits.
std::string nothing_fits(int devices, std::optional<int> devices_that_fit);

}  // namespace stepcast
