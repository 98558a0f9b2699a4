#include <fmt/format.h>

#include <algorithm>

#include "core/lists.h"
#include "results/fields.h"
#include "tools/compare/benchmarks.h"
#include "tools/compare/confidence.h"
#include "tools/compare/report/rows.h"
#include "tools/search/report/ranking.h"

namespace stepcast {
namespace {

/// An option with a lower chance of being the best isn't worth benchmarking.
constexpr double min_chance_to_benchmark = 0.1;

struct BenchmarkPlan {
  std::string file_stem;
  std::vector<Benchmark> runs;
};

/// A name of the user's may hold anything.
std::string file_stem_of(const ClusterOption& option, int rank) {
  std::string stem = fmt::format("{}-{}", rank, lowercase(option.name()).substr(0, 40));
  std::ranges::replace_if(
      stem, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  return stem;
}

/// Adds the columns that depend on all options, and returns the benchmarks that they name.
std::vector<BenchmarkPlan> add_confidence(std::span<const ClusterOption> options, const Goal& goal,
                                          std::vector<Record>& rows) {
  std::vector<UncertainOption> uncertain;
  std::ranges::transform(options, std::back_inserter(uncertain), uncertainty_of);
  const std::vector<double> chances = probabilities_of_best(uncertain, goal);
  std::vector<BenchmarkPlan> plans;
  std::set<std::string> planned;
  for (int index = 0; index < length(options); ++index) {
    const ClusterOption& option = options[index];
    Record& row = rows[index];
    row.push_back({"probability_best", chances[index]});
    if (const std::optional<double> price = break_even_price(option, options.front()))
      row.push_back({"break_even_price", *price});
    const Evidence evidence = option.longest_job().layout.scenario.error_estimate.evidence;
    if (evidence == Evidence::runs || evidence == Evidence::ideal ||
        (index > 0 && chances[index] < min_chance_to_benchmark) ||
        !planned.insert(uncertain[index].kin).second)
      continue;
    BenchmarkPlan plan{"benchmarks/" + file_stem_of(option, index + 1), benchmarks_for(option)};
    if (plan.runs.empty()) continue;
    row.push_back({"benchmark_runs", length(plan.runs)});
    row.push_back(
        {"benchmark_devices", std::ranges::max(plan.runs, {}, &Benchmark::devices).devices});
    row.push_back({"benchmark_table", plan.file_stem + ".csv"});
    plans.push_back(std::move(plan));
  }
  rows.front().push_back({"changes_of_winner", changes_of_winner(options, goal)});
  return plans;
}

std::vector<std::string> warnings_of(const std::vector<ClusterOption>& options) {
  std::vector<std::string> warnings;
  for (const ClusterOption& option : options) {
    const auto warn = [&](const std::string& warning) {
      const std::string text =
          fmt::format("for {} x {}, {}", option.devices, option.name(), warning);
      if (!contains(warnings, text)) warnings.push_back(text);
    };
    if (!option.error.empty()) warn(option.error);
    for (const char* key : {"model.name", "training.tokens", "training.seq_len"}) {
      const auto value = [key](const JobCase& job) {
        return typed_field(key, job.settings.text(key)).value;
      };
      if (!std::ranges::equal(option.entry->jobs, options.front().entry->jobs, {}, value, value))
        warn(fmt::format("{} is not that of {}, so they do different work.", key,
                         options.front().label()));
    }
    for (const PlannedJob& job : option.jobs)
      std::ranges::for_each(job.layout.prediction.warnings, warn);
  }
  return warnings;
}

Report compare_clusters(const RankingRequest& request) {
  check_ranking_folder(request, "compare");
  const Study study = request.config.study();
  std::vector<ClusterCase> cases = list_cases(study);
  const Goal goal = read_goal(cases.front().settings());
  SavedSearches searches(study, request.out);
  const std::vector<ClusterOption> options =
      compare(study, cases, {.exhaustive = request.exhaustive, .jobs = request.jobs}, searches);
  if (searches.resumed() > 0) {
    request.notify(fmt::format("Resumed, with {} that had been saved.",
                               counted(searches.resumed(), "search", "searches")));
  }

  std::vector<Record> rows;
  rows.reserve(options.size());
  for (const ClusterOption& option : options)
    rows.push_back(
        join_records({{{"rank", length(rows) + 1}}, option_fields(study, option, goal)}));
  const auto has_layouts = [](const ClusterOption& option) { return !option.jobs.empty(); };
  const std::span ranked(options.begin(), std::ranges::partition_point(options, has_layouts));
  std::vector<BenchmarkPlan> plans;
  if (!ranked.empty()) plans = add_confidence(ranked, goal, rows);

  const std::vector<std::string> warnings = warnings_of(options);
  Report report =
      ranking_report(request, "compare", std::move(rows),
                     ranked.empty() ? nullptr : &ranked.front().longest_job().layout, warnings);
  report.fields = {{"fixed_keys", options.front().fixed_keys}, {"warnings", warnings}};
  if (!study.jobs().empty()) report.tables.push_back({"jobs", job_rows(study, ranked)});
  if (!request.out) return report;
  for (const auto& [stem, runs] : plans) {
    std::ranges::move(write_benchmarks(*request.out / stem, runs, report.warnings),
                      std::back_inserter(report.files));
  }
  searches.remove();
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
