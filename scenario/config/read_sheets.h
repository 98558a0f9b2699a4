#pragma once

// The keys of a model that sharding spreadsheets describe.

#include "scenario/config/settings.h"
#include "workload/job.h"

namespace stepcast {

/// What `read_job` does if the config has `model.sheets`. It links the sheets, so that their errors
/// and warnings come with the config's.
Job read_sheet_job(Settings& settings, std::shared_ptr<const ShardingPlan> plan,
                   std::vector<std::string>& warnings);

/// The values of the sheets' symbols, from the model's keys and `model.symbols`.
SheetSet read_sheet_sizes(const Settings& settings);

/// The text of all the model's sheets, for a checksum. Empty without sheets.
std::string text_of_sheets(const Settings& settings);

/// Throws an InputError if the model comes from sheets. `what` is the subject of "... is not
/// built".
void refuse_sheets(const Settings& settings, const std::string& what);

}  // namespace stepcast
