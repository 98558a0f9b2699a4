#pragma once

#include "results/record.h"
#include "tools/search/search.h"

namespace stepcast {

/// All that a search may have chosen, so that the row is enough to run the layout again.
Record found_fields(const Study& study, const Found& found);
std::vector<Record> search_records(const Study& study, const SearchResult& result);
/// What JSON has beside the rows.
Record search_counts(const SearchResult& result);

/// For a search on `devices` in which nothing fits.
std::string nothing_fits(int devices, std::optional<int> devices_that_fit);

}  // namespace stepcast
