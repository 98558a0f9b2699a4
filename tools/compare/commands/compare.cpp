#include "tools/compare/compare.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/activity.h"
#include "results/command.h"
#include "results/studies/study_report.h"
#include "tools/search/report/rows.h"

namespace stepcast {
namespace {

struct CompareRequest : Request {
  using Request::Request;
  ConfigInput config = config_options();
  Format format = format_option();
  bool exhaustive =
      switch_option("exhaustive", "Simulate every candidate. It is slower, with the same result.");
  int jobs = jobs_option();
  std::optional<Path> out =
      option<Path>("out", "DIR", "Write results.csv and the best option's config.yaml.");
  std::optional<Path> plot = plot_option();
};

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

Report compare_clusters(const CompareRequest& request) {
  if (request.out) check_ranking_folder(*request.out, "compare");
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
  const Settings* best = first.best ? &first.best->scenario.settings : nullptr;
  Report report = request.out ? save_ranking(*request.out, "compare", rows, best) : Report();
  report.fields = {{"fixed_keys", first.fixed_keys}, {"warnings", warnings}};
  report.warn(warnings);
  add_rows(report, std::move(rows), request.plot);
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
