#pragma once

// What the rows of `search` and `compare` share.

#include "results/record.h"
#include "tools/search/search.h"

namespace stepcast {

/// Has every key that a search may have chosen, so that the row is enough to run the layout again.
Record layout_fields(const Study& study, const Found& found);

/// The message for a search on `devices` in which no layout fits.
std::string nothing_fits(int devices, std::optional<int> devices_that_fit);

}  // namespace stepcast
