#include "cli/study_command.h"

#include <algorithm>
#include <csignal>
#include <ostream>

#include "core/quantity.h"
#include "results/plots/plot.h"
#include "results/run_files.h"
#include "results/studies/study_files.h"
#include "tools/search/report/study_summary.h"

namespace stepcast::cli {

Study read_study(const Request& request) {
  return {request.required_operand("the config file"), request.values("set")};
}

int jobs(const Request& request) { return request.count("jobs", 1, 4096).value_or(0); }

std::optional<double> time_limit(const Request& request) {
  const std::string flag = "time-limit";
  if (!request.has(flag)) return std::nullopt;
  const std::string limit = request.value_with_unit(flag, "s");
  if (limit.ends_with("ms"))
    return in_seconds(
        parse_checked(flag, limit, {ValueType::Kind::duration, "0 s", "86400 s"}, parse_duration));
  return parse_checked(flag, limit, {ValueType::Kind::period, "0 s", "30 days"}, parse_period);
}

void check_outputs(const Request& request) {
  static_cast<void>(request.format());
  for (const char* plot : {"plot", "memory-plot"}) {
    if (!request.has(plot)) continue;
    check_plot_path(request.value(plot));
    // It is drawn after the rows are printed, and a closed pipe must not lose it.
    std::signal(SIGPIPE, SIG_IGN);
  }
}

bool check_ranking_folder(const Request& request, std::string_view command) {
  if (!request.has("out")) return false;
  const std::filesystem::path folder = request.value("out");
  const bool has_config = has_earlier_config(folder);
  OutputFiles trial;
  trial.add(folder / "results.csv", [](std::ostream&) {});
  return is_earlier_result(folder / "results.csv", ranking_opening, command) || has_config;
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
