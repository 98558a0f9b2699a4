#include "tools/compare/compare.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/activity.h"
#include "tools/search/report/ranking.h"

namespace stepcast {
namespace {

Record fields_without_a_layout(const ClusterOption& option) {
  const bool is_legal = option.error.empty();
  return {
      {"name", option.name},
      {"status", is_legal ? "out_of_memory" : "invalid"},
      {"reason", is_legal ? nothing_fits(option.devices, option.devices_that_fit) : option.error},
      {"devices", option.devices},
      {"fits", false},
      {"warnings", std::vector<std::string>()},
      {"caveats", std::vector<std::string>()}};
}

Report compare_clusters(const RankingRequest& request) {
  check_ranking_folder(request, "compare");
  const Study study = request.config.study();
  Activity activity("options");
  const ClusterComparison comparison =
      compare(study, {.exhaustive = request.exhaustive,
                      .jobs = request.jobs,
                      .progress = [&](int done, int all) { activity.count(done, all); }});

  const Goal& goal = comparison.goal;
  std::vector<Record> rows;
  std::vector<std::string> warnings;
  for (const ClusterOption& option : comparison.options) {
    rows.push_back(join_records(
        {{{"rank", length(rows) + 1}},
         option.best ? layout_fields(study, *option.best) : fields_without_a_layout(option),
         {{"ties_with_best", option.ties_with_best},
          {"fixed_keys", option.fixed_keys},
          {"meets_goal", option.meets_goal}}}));
    if (goal.deadline_days) rows.back().push_back({"deadline_days", *goal.deadline_days});
    if (goal.budget) rows.back().push_back({"budget", *goal.budget});
    const auto warn = [&](const std::string& warning) {
      warnings.push_back(fmt::format("for {} x {}, {}", option.devices, option.name, warning));
    };
    if (!option.error.empty()) warn(option.error);
    if (option.best) std::ranges::for_each(option.best->prediction.warnings, warn);
  }
  const ClusterOption& first = comparison.options.front();
  Report report = ranking_report(request, "compare", std::move(rows),
                                 first.best ? &*first.best : nullptr, warnings);
  report.fields = {{"fixed_keys", first.fixed_keys}, {"warnings", warnings}};
  return report;
}

}  // namespace

Command compare_command() {
  return make_command(
      compare_clusters,
      {"compare", 40,
       "Compare the clusters under `compare:`, each at its best layout, in days and money.",
       "stepcast compare llama3-70b --set training.tokens=1T --set compare=[dgx-h100,dgx-b200]"});
}

}  // namespace stepcast
