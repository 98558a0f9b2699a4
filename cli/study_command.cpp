#include "cli/study_command.h"

#include <algorithm>
#include <csignal>
#include <ostream>

#include "core/quantity.h"
#include "results/plots/plot.h"
#include "results/run_files.h"
#include "results/studies/study_files.h"
#include "results/studies/study_summary.h"
#include "scenario/config/schema.h"

namespace stepcast::cli {

Study read_study(const Request& request) {
  if (!request.operand) throw InputError("the config file is missing. See --help for an example.");
  return {*request.operand,
          request.has("set") ? request.flags.at("set") : std::vector<std::string>()};
}

int count_flag(const Request& request, const std::string& flag, int most, int fallback) {
  if (!request.has(flag)) return fallback;
  check_value({"--" + flag, {ValueType::Kind::count, "1", std::to_string(most)}},
              request.value(flag));
  return static_cast<int>(parse_count(request.value(flag)));
}

int jobs(const Request& request) { return count_flag(request, "jobs", 4096, 0); }

std::optional<double> time_limit(const Request& request) {
  if (!request.has("time-limit")) return std::nullopt;
  std::string limit = request.value("time-limit");
  if (std::isdigit(static_cast<unsigned char>(limit.back())) != 0) limit += " s";
  if (limit.ends_with("ms")) {
    check_value({"--time-limit", {ValueType::Kind::duration, "0 s", "86400 s"}}, limit);
    return in_seconds(parse_duration(limit));
  }
  check_value({"--time-limit", {ValueType::Kind::period, "0 s", "30 days"}}, limit);
  return parse_period(limit);
}

void check_outputs(const Request& request) {
  static_cast<void>(request.format());
  if (!request.has("plot")) return;
  image_format_of(request.value("plot"));
  // The plot is drawn after the rows are printed, and a closed pipe must not lose it.
  std::signal(SIGPIPE, SIG_IGN);
}

bool check_ranking_folder(const Request& request, std::string_view command) {
  if (!request.has("out")) return false;
  const std::filesystem::path folder = request.value("out");
  const bool has_config = has_earlier_config(folder);
  OutputFiles trial;
  trial.add(folder / "results.csv", [](std::ostream&) {});
  return is_earlier_output(folder / "results.csv", ranking_opening, command) || has_config;
}

void write_ranking(const Request& request, std::string_view command,
                   const std::vector<Record>& rows, const Settings* best) {
  if (!request.has("out")) return;
  const bool replaces = check_ranking_folder(request, command);
  write_study_folder(request.value("out"), csv_of(rows), best);
  if (replaces) request.warn({replacement_warning(request.value("out"))});
}

void print_rows(const Request& request, const std::vector<Record>& rows, const Record& more) {
  if (request.format() == Format::json) {
    write_json(request.out, more, {{"results", rows}});
  } else if (request.format() == Format::csv) {
    request.out << csv_of(rows);
  } else if (!rows.empty()) {
    write_table_summary(request.out, ResultTable(csv_of(rows)));
  }
}

void plot_rows(const Request& request, const std::vector<Record>& rows) {
  if (!request.has("plot")) return;
  request.out.flush();
  const ResultTable table(csv_of(rows));
  if (std::ranges::none_of(table.rows(), &ResultRow::is_simulated))
    return request.warn({"no row has a time, so there is nothing to plot."});
  request.warn(write_plot(draw_table(table, {}), request.value("plot")));
}

}  // namespace stepcast::cli
