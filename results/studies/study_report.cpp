#include "results/studies/study_report.h"

#include <algorithm>
#include <ostream>

#include "core/seal.h"
#include "results/html/html.h"
#include "results/plots/plot.h"
#include "results/run_files.h"
#include "results/studies/presentation.h"

namespace stepcast {
namespace fs = std::filesystem;

Report rows_report(std::vector<Record> rows, const std::vector<std::string>& warnings,
                   const std::optional<fs::path>& plot) {
  Report report{.warnings = warnings};
  const auto csv = std::make_shared<const std::string>(rows.empty() ? "rank,name,status,reason\n"
                                                                    : to_csv(rows));
  if (!rows.empty()) report.text.emplace_back([csv] { return table_text(ResultTable(*csv)); });
  const auto has_time = [](const Record& row) { return find_field(row, "step_time_s") != nullptr; };
  if (std::ranges::any_of(rows, has_time)) {
    report.plots.push_back({[csv] { return draw_table(ResultTable(*csv), {}); }, plot});
  } else if (plot) {
    report.warnings.emplace_back("no row has a time, so there is nothing to plot.");
  }
  add_views(report, [csv] { return *csv; }, nullptr);
  report.tables.push_back({"results", std::move(rows), Table::Output::json_and_csv, {}, csv});
  return report;
}

void add_views(Report& report, const std::function<std::string()>& csv,
               const std::shared_ptr<const Scenario>& best) {
  report.draw = [=](const PlotOptions& options) {
    const ResultTable table(csv());
    if (options.kind ? options.kind < PlotKind::pipeline : !table.is_one_run() || !best)
      return draw_table(table, options);
    if (!best) throw InputError("that plot shows one run. Run a row's config, and plot that.");
    return simulate_and_draw(*best, options);
  };
  report.page = [=] {
    std::optional<StoredRun> run;
    if (best) run = StoredRun{{*best, simulate(*best, {.timeline = true})}};
    std::vector<std::string> of_stored_runs;
    return report_page(ResultTable(csv()), run, of_stored_runs);
  };
}

std::vector<fs::path> write_study_folder(const fs::path& folder, const std::string& csv,
                                         const Settings* best) {
  const bool has_config = check_resolved_config(folder);
  OutputFiles files;
  std::string checksums;
  add_listed(files, folder / "results.csv", [&](std::ostream& out) { out << csv; }, checksums);
  if (best != nullptr) add_resolved_config(files, folder, *best, checksums);
  std::vector<fs::path> written = files.commit();
  if (best == nullptr && has_config) fs::remove(folder / "config.yaml");
  return written;
}

}  // namespace stepcast
