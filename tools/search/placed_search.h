#pragma once

#include "tools/search/search.h"

namespace stepcast {

/// Searches, gives the best layouts to the mapper, and ranks them again by their times as placed. A
/// placement that is faster goes into the layout's `parallel.placement`.
SearchResult search_and_place(const Study& study, const SearchOptions& options);

}  // namespace stepcast
