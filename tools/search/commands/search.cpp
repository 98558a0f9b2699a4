#include <fmt/format.h>

#include <algorithm>

#include "core/activity.h"
#include "results/fields.h"
#include "results/studies/presentation.h"
#include "scenario/analysis/training_run.h"
#include "scenario/config/written_keys.h"
#include "tools/frameworks/emit.h"
#include "tools/search/report/ranking.h"

namespace stepcast {
namespace {

struct SearchRequest : RankingRequest {
  using RankingRequest::RankingRequest;
  int top =
      option_or<int>("top", "N", "5", "List this many layouts.", key_type::count("1", "1000"));
  bool place =
      switch_option("place", "Also choose each rank's device, for a cluster that is irregular.");
};

Record search_counts(const SearchResult& result) {
  int invalid = 0;
  for (const auto& kind : result.illegal) invalid += kind.count;
  return {{"layouts", result.layouts},
          {"invalid", invalid},
          {"out_of_memory", result.out_of_memory},
          {"slower_by_bound", result.slower_by_bound},
          {"slower_in_simulation", result.slower_in_simulation},
          {"simulations", result.simulations},
          {"fixed_keys", result.fixed_keys}};
}

std::string rejections_text(const SearchResult& result) {
  std::string text = fmt::format("\nOf {} layouts, after {} simulations, these were rejected:\n",
                                 with_commas(result.layouts), with_commas(result.simulations));
  const auto line = [&](int count, const std::string& why) {
    if (count > 0) text += fmt::format("{:>9}  {}\n", with_commas(count), why);
  };
  line(result.out_of_memory, "don't fit within the memory margin");
  line(result.slower_by_bound, "are slower, by a lower bound on their time");
  line(result.slower_in_simulation, "are slower in simulation");
  for (const auto& kind : result.illegal)
    line(kind.count, "are invalid, as in: " + kind.example.substr(0, kind.example.find(". ")));
  return text;
}

/// What `--place` gained. Empty without that option.
std::string placement_gain_text(const RankedLayout& found) {
  if (!found.unplaced_seconds) return "";
  if (*found.unplaced_seconds == found.prediction.step_seconds)
    return "\nNo placement that was tried makes the winner faster.\n";
  return fmt::format(
      "\nPlacing its ranks cuts the winner's step from {} to {}. Your launcher has to\nfollow its "
      "placement: Megatron has no flag for it.\n",
      pretty(from_seconds(*found.unplaced_seconds)), pretty(found.prediction.outcome.step_time));
}

/// Rewraps a command that has one flag to a line, so that its lines are full.
std::string packed_command(const std::string& command) {
  constexpr std::size_t line_length = 100;
  constexpr std::string_view line_break = " \\\n  ";
  std::string packed = command;
  for (std::size_t at = packed.find(line_break); at != std::string::npos;
       at = packed.find(line_break, at + 1)) {
    const std::size_t start = packed.rfind('\n', at) + 1;
    const std::size_t end = packed.find('\n', at + line_break.size());
    if (end - start - line_break.size() < line_length) packed.replace(at, line_break.size(), " ");
  }
  return packed;
}

/// Empty, with a warning, for a layout that its framework can't launch.
std::string launch_flags(const Study& study, const RankedLayout& winner,
                         std::vector<std::string>& warnings) {
  const auto framework = framework_to_emit(winner.scenario.settings);
  if (!framework) return "";
  try {
    std::vector<std::string> stated_in_its_comments;
    return emit_command(*framework, winner.scenario, winner.prediction.step.chunk_layers,
                        stated_in_its_comments);
  } catch (const InputError& error) {
    const std::string cause = study.cause_of(error);
    const auto says_it = [&](const std::string& warning) { return warning.starts_with(cause); };
    if (std::ranges::none_of(warnings, says_it))
      warnings.push_back(cause + " So the winner has no launch command.");
    return "";
  }
}

Report winner_report(const SearchRequest& request, const Study& study, const SearchResult& result) {
  const RankedLayout& winner = result.best.front();
  const Settings& settings = winner.scenario.settings;
  std::vector<std::string> warnings = winner.prediction.warnings;
  const std::string flags = launch_flags(study, winner, warnings);
  const bool is_megatron = framework_to_emit(settings) == "megatron";
  std::vector<Record> rows;
  rows.reserve(result.best.size());
  for (const RankedLayout& found : result.best) {
    rows.push_back(join_records(
        {{{"rank", length(rows) + 1}},
         layout_fields(study, found),
         {{"ties_with_best", found.ties_with_best}, {"fixed_keys", result.fixed_keys}}}));
  }
  Report report = ranking_report(request, "search", std::move(rows), &winner, warnings);
  for (const RankedLayout& found : result.best)
    report.tables.front().nested.push_back(keys_table("changes", layout_keys(found)));
  report.fields = join_records({search_counts(result),
                                {{"config", settings.to_yaml()},
                                 {"megatron_flags", is_megatron ? flags : ""},
                                 {"launch_command", flags},
                                 {"warnings", warnings}}});
  report.text.emplace_back(rejections_text(result) + placement_gain_text(winner) +
                           "\nThe winner's config:\n" + written_yaml(layout_keys(winner)));
  const std::string title = is_megatron ? "\nIts Megatron flags:\n" : "\nIts launch command:\n";
  if (!flags.empty()) report.text.emplace_back(title + packed_command(flags));
  return report;
}

Report no_fit_report(const SearchRequest& request, const Study& study, const SearchResult& result) {
  const std::optional<int> needed =
      devices_that_fit(study, study.settings(), result.devices, request.jobs);
  const std::string answer = fmt::format("{}. {}", nothing_fits(result.devices, needed),
                                         fixed_keys_sentence(result.fixed_keys));
  Report report = ranking_report(request, "search", {}, nullptr, {});
  report.warnings_in_text = {answer};
  report.fields = search_counts(result);
  if (needed) report.fields.push_back({"devices_needed", *needed});
  report.fields.push_back({"warnings", report.warnings_in_text});
  report.text = {fmt::format("N{}\n{}", answer.substr(1), rejections_text(result))};
  return report;
}

Report search_layouts(const SearchRequest& request) {
  check_ranking_folder(request, "search");
  const Study study = request.config.study();
  Activity activity(request.exhaustive ? "layouts" : "groups of layouts");
  const SearchOptions options{.top = request.top,
                              .exhaustive = request.exhaustive,
                              .jobs = request.jobs,
                              .progress = [&](int done, int all) { activity.count(done, all); }};
  const SearchResult result =
      request.place ? search_and_place(study, options) : search(study, study.settings(), options);
  return (result.best.empty() ? no_fit_report : winner_report)(request, study, result);
}

}  // namespace

Command search_command() {
  return make_command(
      search_layouts,
      {"search", 30, "Find the fastest layouts that fit. Keys that the config sets stay fixed.",
       "stepcast search llama3-70b --set search.parallel.pp=[4,8] --top 3"});
}

}  // namespace stepcast
