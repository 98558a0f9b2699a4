#pragma once

// What the commands that give many rows share: sweep, search and compare.

#include "results/report.h"
#include "scenario/scenario.h"

namespace stepcast {

/// Has the rows as its table `results`, as text, and as the plot that suits them.
Report rows_report(std::vector<Record> rows, const std::vector<std::string>& warnings,
                   const std::optional<std::filesystem::path>& plot);

/// Lets adapters draw the rows that `csv` gives, and make their page. `best` is the best row's
/// scenario, or null.
void add_views(Report& report, const std::function<std::string()>& csv,
               const std::shared_ptr<const Scenario>& best);

/// Writes results.csv and the best row's resolved config.yaml, together. Without a best row, it
/// removes an earlier config. The caller has checked that both may be replaced.
std::vector<std::filesystem::path> write_study_folder(const std::filesystem::path& folder,
                                                      const std::string& csv, const Settings* best);

}  // namespace stepcast
