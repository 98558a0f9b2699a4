#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "cli/study_command.h"
#include "core/activity.h"
#include "results/studies/recommendation.h"
#include "tools/frameworks/emit.h"
#include "tools/search/report/rows.h"
#include "tools/search/report/study_summary.h"
#include "tools/search/search.h"

namespace stepcast::cli {
namespace {

/// Empty, with a warning, for a layout that Megatron can't launch.
std::string flags_of(const Study& study, const Found& winner, std::vector<std::string>& warnings) {
  try {
    std::vector<std::string> also_in_its_comments;
    return megatron_flags(winner.scenario, winner.prediction.step.chunk_layers,
                          also_in_its_comments);
  } catch (const InputError& error) {
    const std::string cause = study.cause_of(error);
    const auto says_it = [&](const std::string& warning) { return warning.starts_with(cause); };
    if (std::ranges::none_of(warnings, says_it)) warnings.push_back(cause);
    return "";
  }
}

void report_winner(const Request& request, const Study& study, const SearchResult& result) {
  const Found& winner = result.best.front();
  std::vector<std::string> warnings = winner.prediction.warnings;
  const std::string flags = flags_of(study, winner, warnings);
  const std::vector<Record> rows = search_records(study, result);
  write_ranking(request, "search", rows, &winner.scenario.settings);
  request.warn(warnings);
  Record more = search_counts(result);
  append(more, {{"config", winner.scenario.settings.to_yaml()},
                {"megatron_flags", flags},
                {"warnings", warnings}});
  print_rows(request, rows, more);
  if (request.format() == Format::text) {
    write_rejections(request.out, result);
    write_placing(request.out, winner);
    request.out << "\nThe winner's config:\n" << layout_yaml(winner);
    if (!flags.empty()) request.out << "\nIts Megatron flags:\n" << packed_command(flags);
  }
  plot_rows(request, rows);
}

void report_no_fit(const Request& request, const Study& study, const SearchResult& result) {
  const std::optional<int> needed =
      devices_that_fit(study, study.settings(), result.devices, jobs(request));
  std::string answer =
      fmt::format("{}. {}", nothing_fits(result.devices, needed), on_fixed_keys(result.fixed_keys));
  write_ranking(request, "search", {}, nullptr);
  Record more = search_counts(result);
  if (needed) more.push_back({"devices_needed", *needed});
  more.push_back({"warnings", std::vector{answer}});
  print_rows(request, {}, more);
  if (request.format() == Format::text) {
    answer.front() = 'N';
    request.out << answer << '\n';
    write_rejections(request.out, result);
  } else {
    request.warn({answer});
  }
  plot_rows(request, {});
}

int search_layouts(const Request& request) {
  check_outputs(request);
  check_ranking_folder(request, "search");
  const Study study = read_study(request);
  Activity activity(request.has("exhaustive") ? "layouts" : "groups of layouts");
  SearchOptions options{.top = request.count("top", 1, 1000).value_or(SearchOptions().top),
                        .exhaustive = request.has("exhaustive"),
                        .jobs = jobs(request)};
  options.progress = [&](int done, int all) { activity.count(done, all); };
  const SearchResult result = request.has("place") ? search_and_place(study, options)
                                                   : search(study, study.settings(), options);
  result.best.empty() ? report_no_fit(request, study, result)
                      : report_winner(request, study, result);
  return 0;
}

}  // namespace

Command search_command() {
  return {"search",
          "CONFIG",
          "Find the fastest layouts that fit. Keys that the config sets stay fixed.",
          "stepcast search llama3-70b --set search.parallel.pp=[4,8] --top 3",
          {set_flag,
           format_flag,
           {"top", "N", "how many layouts to list; by default 5"},
           exhaustive_flag,
           {"place", nullptr, "also choose each rank's device, for a cluster that is irregular"},
           jobs_flag,
           {"out", "DIR", "write results.csv and the winner's config.yaml"},
           plot_flag},
          search_layouts};
}

}  // namespace stepcast::cli
