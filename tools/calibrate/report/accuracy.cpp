#include "tools/calibrate/report/accuracy.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/statistics.h"
#include "core/text.h"

namespace stepcast {
namespace {

using Statistic = std::optional<double>;

void add_percent(Record& record, const char* name, Statistic share) {
  if (share) record.push_back({name, 100 * *share});
}

Record score_fields(const Score& score) {
  Record record{{"runs", score.runs}};
  add_percent(record, "time_error_percent", score.time_error);
  add_percent(record, "time_bias_percent", score.time_bias);
  add_percent(record, "within_range_percent", score.within_range);
  add_percent(record, "memory_error_percent", score.memory_error);
  add_percent(record, "right_verdicts_percent", score.right_verdicts);
  add_percent(record, "allocated_error_percent", score.allocated_error);
  return record;
}

Table score_table(const char* name, const char* column,
                  const std::map<std::string, Score>& scores) {
  Table table{name};
  for (const auto& [label, score] : scores)
    table.rows.push_back(join_records({{{column, label}}, score_fields(score)}));
  return table;
}

Record comparison_record(const Comparison& one) {
  const MeasuredRun& run = *one.run;
  const bool simulated = one.refusal.empty();
  const auto cell = [](const char* name, Statistic value, double scale = 1) {
    return value ? Field{name, *value * scale} : Field{name, std::string()};
  };
  const auto predicted = [&](const char* name, double value) {
    return cell(name, simulated ? Statistic(value) : std::nullopt);
  };
  return {{"id", run.id},
          {"suite", run.suite},
          {"name", run.settings.has("name") ? run.settings.text("name") : ""},
          cell("measured_step_time_s", run.step_seconds),
          predicted("step_time_s", one.step_seconds),
          cell("time_error_percent", one.time_error(), 100),
          cell("measured_memory_gib", one.measured_memory_gib()),
          predicted("memory_gib", one.memory_gib),
          cell("memory_error_percent", one.memory_error(), 100),
          {"measured_fits", run.fits},
          simulated ? Field{"fits", one.fits} : Field{"fits", std::string()},
          predicted("step_time_low_s", one.step_range.low),
          predicted("step_time_high_s", one.step_range.high),
          {"memory_kind", std::string(one.memory_kind())},
          {"reason", one.refusal},
          cell("measured_allocated_gib", run.allocated_gib),
          predicted("allocated_gib", one.allocated_gib),
          cell("allocated_error_percent", one.allocated_error(), 100),
          {"group", run.group}};
}

std::vector<Record> comparison_rows(const Validation& validation) {
  std::vector<Record> rows(validation.comparisons.size());
  std::ranges::transform(validation.comparisons, rows.begin(), comparison_record);
  return rows;
}

std::string percent(Statistic share, bool with_sign = false) {
  if (!share) return "-";
  return with_sign ? fmt::format("{:+.1f}%", 100 * *share) : fmt::format("{:.1f}%", 100 * *share);
}

std::string scores_text(const std::string& heading, const std::map<std::string, Score>& scores,
                        const Score& mean) {
  const auto line = [](const auto&... cells) {
    return fmt::format("{:<26}{:>6}{:>12}{:>8}{:>10}{:>14}{:>11}{:>14}\n", cells...);
  };
  const auto score_line = [&](const std::string& name, const Score& score) {
    return line(name, score.runs, percent(score.time_error), percent(score.time_bias, true),
                percent(score.within_range), percent(score.memory_error),
                percent(score.allocated_error), percent(score.right_verdicts));
  };
  std::string text = line(heading, "Runs", "Time error", "Bias", "In range", "Memory error",
                          "Allocated", "Fit verdicts");
  for (const auto& [label, score] : scores)
    text += score_line(label.empty() ? "(none)" : excerpt(label), score);
  if (scores.size() > 1) text += score_line("mean over " + lowercase(heading) + "s", mean);
  return text;
}

std::string left_out_text(const std::string& title, const Validation& runs) {
  if (runs.suites.size() <= 1) return "";
  std::string text = '\n' + title + '\n' + scores_text("Suite", runs.suites, runs.overall);
  if (!runs.groups.empty()) text += '\n' + scores_text("Group", runs.groups, runs.over_groups);
  return text;
}

std::string largest_errors_text(std::vector<Comparison> timed) {
  constexpr int max_listed = 5;
  std::erase_if(timed, [](const Comparison& one) { return !one.time_error(); });
  std::ranges::stable_sort(timed, std::greater(), [](const Comparison& one) {
    return std::abs(one.time_error().value_or(0));
  });
  timed.resize(std::min(length(timed), max_listed));
  std::string text = timed.empty() ? "" : "\nLargest errors of time\n";
  for (const Comparison& one : timed) {
    text += fmt::format("{:>9}  {:.4g} s against {:.4g} s measured  {}\n",
                        percent(one.time_error(), true), one.step_seconds,
                        one.run->step_seconds.value_or(0), excerpt(one.run->id));
  }
  return text;
}

void add_run_errors(Report& report, const Validation& runs) {
  std::string text = scores_text("Suite", runs.suites, runs.overall);
  if (!runs.groups.empty()) {
    text += '\n' + scores_text("Group", runs.groups, runs.over_groups);
    add_percent(report.fields, "group_time_error_percent", runs.over_groups.time_error);
  }
  if (!runs.ratio_errors.empty()) {
    const double error = median(runs.ratio_errors);
    text += fmt::format(
        "\nThe ratio between two clusters on the same job is {} off, as a median over {}.\n",
        percent(error), counted(length(runs.ratio_errors), "pair", "pairs"));
    add_percent(report.fields, "cluster_ratio_error_percent", error);
  }
  if (runs.refused > 0)
    text += fmt::format("Refused, and in none of these figures: {} of the runs.\n", runs.refused);
  if (!runs.regrets.empty())
    text += "\nRegret: how much slower than the best the predicted best ran\n";
  Table regrets{"regrets"};
  for (const auto& [sweep, regret] : runs.regrets) {
    regrets.rows.push_back({{"sweep", sweep}, {"regret_percent", 100 * regret}});
    text += fmt::format("{:>9}  {}\n", percent(regret), excerpt(sweep));
  }
  report.tables.insert(report.tables.end(), {score_table("suites", "suite", runs.suites), regrets,
                                             score_table("groups", "group", runs.groups)});
  if (runs.comparisons.empty()) return;
  report.tables.push_back({"validation", comparison_rows(runs), Table::Output::csv});
  report.text.emplace_back(text + largest_errors_text(runs.comparisons));
}

void add_timing_errors(Report& report, const TimingValidation& timings) {
  const auto line = [](const auto&... cells) {
    return fmt::format("{:<44}{:>7}{:>12}{:>9}\n", cells...);
  };
  std::string text =
      (report.text.empty() ? "" : "\n") + line("Timings", "Count", "Time error", "Bias");
  report.tables.push_back({"timings"});
  for (const auto& [kind, score] : timings.kinds) {
    report.tables.back().rows.push_back({{"kind", kind},
                                         {"count", score.count},
                                         {"time_error_percent", 100 * score.error},
                                         {"time_bias_percent", 100 * score.bias}});
    text += line(excerpt(kind), with_commas(score.count), percent(score.error),
                 percent(score.bias, true));
  }
  if (timings.comparisons.empty()) return;
  report.tables.push_back({.name = "timing_validation", .output = Table::Output::csv});
  for (const TimingComparison& one : timings.comparisons) {
    report.tables.back().rows.push_back({{"id", one.where.text()},
                                         {"kind", one.kind},
                                         {"measured_time_us", one.measured_seconds * 1e6},
                                         {"predicted_time_us", one.seconds * 1e6},
                                         {"time_error_percent", 100 * one.error()}});
  }
  report.text.emplace_back(text);
}

}  // namespace

Report validation_report(const Validation& runs, const TimingValidation& timings) {
  Report report{.fields = join_records({score_fields(runs.overall), {{"refused", runs.refused}}})};
  add_run_errors(report, runs);
  add_timing_errors(report, timings);
  return report;
}

Report calibration_report(const Calibration& calibration) {
  const auto cost_line = [](const auto&... cells) {
    return fmt::format("{:<29}{:<42}{:>10}{:>11}\n", cells...);
  };
  std::string text = cost_line("Of", "Key", "Before", "After");
  Table costs{"costs"};
  for (const auto& [name, entry] : calibration.costs.entries()) {
    const auto& [owner, key] = name;
    const std::string before = cost_text(key, entry.before);
    const std::string after = cost_text(key, entry.value);
    costs.rows.push_back({{"owner", owner}, {"key", key}, {"before", before}, {"after", after}});
    if (entry.is_fitted) text += cost_line(owner, key, before, after);
  }
  const auto line = [](const auto&... cells) {
    return fmt::format("{:<52}{:>7}{:>9}{:>8}{:>10}\n", cells...);
  };
  text += '\n' + line("Error", "Count", "Before", "After", "Held out");
  Table errors{"errors"};
  for (const FitQuality& each : calibration.qualities) {
    Record& row = errors.rows.emplace_back(
        Record{{"what", each.what}, {"count", each.count}, {"statistic", each.statistic}});
    add_percent(row, "before_percent", each.before);
    add_percent(row, "after_percent", each.after);
    add_percent(row, "held_out_percent", each.held_out);
    text += line(fmt::format("{} ({})", each.what, each.statistic), with_commas(each.count),
                 percent(each.before), percent(each.after), percent(each.held_out));
  }
  Report report{.tables = {errors,
                           costs,
                           score_table("left_out_suites", "suite", calibration.left_out.suites),
                           {"left_out_runs", comparison_rows(calibration.left_out)}}};
  text += left_out_text("With each model left out of the fit", calibration.left_out);
  if (!calibration.unseen_devices.comparisons.empty()) {
    text += left_out_text("With no run of the device in the fit", calibration.unseen_devices);
    text += left_out_text("With only the device's data sheet", calibration.by_data_sheet);
    report.tables.push_back({"fitted_runs", comparison_rows(calibration.fitted)});
    report.tables.push_back({"unseen_device_runs", comparison_rows(calibration.unseen_devices)});
    report.tables.push_back({"data_sheet_runs", comparison_rows(calibration.by_data_sheet)});
  }
  report.text = {text};
  return report;
}

}  // namespace stepcast
