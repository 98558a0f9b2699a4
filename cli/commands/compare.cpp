#include <fmt/format.h>

#include <algorithm>

#include "cli/study_command.h"
#include "core/activity.h"
#include "tools/compare/report/rows.h"

namespace stepcast::cli {
namespace {

int compare_clusters(const Request& request) {
  check_outputs(request);
  check_ranking_folder(request, "compare");
  const Study study = read_study(request);
  Activity activity("options");
  const ClusterComparison comparison =
      compare(study, {.exhaustive = request.has("exhaustive"),
                      .jobs = jobs(request),
                      .progress = [&](int done, int all) { activity.count(done, all); }});

  const std::vector<Record> rows = comparison_records(study, comparison);
  const std::optional<Found>& best = comparison.options.front().best;
  write_ranking(request, "compare", rows, best ? &best->scenario.settings : nullptr);
  std::vector<std::string> warnings;
  for (const ClusterOption& option : comparison.options) {
    const auto add = [&](const std::string& warning) {
      warnings.push_back(fmt::format("for {} x {}, {}", option.devices, option.name, warning));
    };
    if (!option.error.empty()) add(option.error);
    if (option.best) std::ranges::for_each(option.best->prediction.warnings, add);
  }
  request.warn(warnings);
  print_rows(request, rows,
             {{"fixed_keys", comparison.options.front().fixed_keys}, {"warnings", warnings}});
  plot_rows(request, rows);
  return 0;
}

}  // namespace

Command compare_command() {
  return {"compare",
          "CONFIG",
          "Compare the clusters under `compare:`, each at its best layout, in days and money.",
          "stepcast compare llama3-70b --set training.tokens=1T --set compare=[dgx-h100,dgx-b200]",
          {set_flag,
           format_flag,
           exhaustive_flag,
           jobs_flag,
           {"out", "DIR", "write results.csv and the best option's config.yaml"},
           plot_flag},
          compare_clusters};
}

}  // namespace stepcast::cli
