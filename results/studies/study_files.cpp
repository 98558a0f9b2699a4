#include "results/studies/study_files.h"

#include <sstream>

#include "core/seal.h"
#include "results/run_files.h"

namespace stepcast {

void write_study_folder(const std::filesystem::path& folder, const std::string& csv,
                        const Settings* best) {
  const bool has_config = has_earlier_config(folder);
  OutputFiles files;
  std::string list;
  add_listed(files, folder / "results.csv", [&](std::ostream& out) { out << csv; }, list);
  if (best != nullptr) add_config(files, folder, *best, list);
  files.commit();
  if (best == nullptr && has_config) std::filesystem::remove(folder / "config.yaml");
}

std::string csv_of(const std::vector<Record>& rows) {
  if (rows.empty()) return std::string(ranking_opening).append("status,reason\n");
  std::ostringstream csv;
  write_csv(csv, rows);
  return csv.str();
}

}  // namespace stepcast
