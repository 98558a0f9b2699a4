#pragma once

// What the commands that give many rows share: sweep, search and compare.

#include "results/report.h"
#include "scenario/config/settings.h"

namespace stepcast {

/// Adds the rows as the table `results`, as text, and as the plot that suits them.
void add_rows(Report& report, std::vector<Record> rows,
              const std::optional<std::filesystem::path>& plot);

/// Writes results.csv and the best row's resolved config.yaml, together. Without a best row, it
/// removes an earlier config. The caller has checked that both may be replaced.
std::vector<std::filesystem::path> write_study_folder(const std::filesystem::path& folder,
                                                      const std::string& csv, const Settings* best);

/// For `search` and `compare`. Throws an InputError unless the folder can be written, and returns
/// whether it holds earlier results.
bool check_ranking_folder(const std::filesystem::path& folder, std::string_view command);
/// Checks the folder again and writes it. The report has only the files, and a warning if they
/// replace others.
Report save_ranking(const std::filesystem::path& folder, std::string_view command,
                    const std::vector<Record>& rows, const Settings* best);

}  // namespace stepcast
