#include "tools/calibrate/report/accuracy.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "core/plain_text.h"
#include "core/quantity.h"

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

Table suite_table(const char* name, const Validation& validation) {
  Table table{name};
  for (const auto& [suite, score] : validation.suites) {
    table.rows.push_back({{"suite", suite}});
    append(table.rows.back(), score_fields(score));
  }
  return table;
}

Record comparison_record(const Comparison& one) {
  const MeasuredRun& run = *one.run;
  const bool simulated = one.refusal.empty();
  const auto cell = [](const char* name, Statistic figure, double scale = 1) {
    return figure ? Field{name, *figure * scale} : Field{name, std::string()};
  };
  const auto predicted = [&](const char* name, double figure) {
    return cell(name, simulated ? Statistic(figure) : std::nullopt);
  };
  const char* memory_kind = run.reserved_gib ? "reserved" : "allocated";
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
          {"memory_kind", std::string(memory_kind)},
          {"reason", one.refusal},
          cell("measured_allocated_gib", run.allocated_gib),
          predicted("allocated_gib", one.allocated_gib),
          cell("allocated_error_percent", one.allocated_error(), 100)};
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

void write_scores(std::ostream& out, const Validation& validation) {
  const auto row = [&](const auto&... cells) {
    out << fmt::format("{:<26}{:>6}{:>12}{:>8}{:>10}{:>14}{:>11}{:>14}\n", cells...);
  };
  const auto score_row = [&](const std::string& name, const Score& score) {
    row(name, score.runs, percent(score.time_error), percent(score.time_bias, true),
        percent(score.within_range), percent(score.memory_error), percent(score.allocated_error),
        percent(score.right_verdicts));
  };
  row("Suite", "Runs", "Time error", "Bias", "In range", "Memory error", "Allocated",
      "Fit verdicts");
  for (const auto& [suite, score] : validation.suites)
    score_row(suite.empty() ? "(none)" : excerpt(suite), score);
  if (validation.suites.size() > 1) score_row("mean over suites", validation.overall);
}

void write_worst(std::ostream& out, const Validation& validation) {
  constexpr int most_listed = 5;
  std::vector<Comparison> timed = validation.comparisons;
  std::erase_if(timed, [](const Comparison& one) { return !one.time_error(); });
  std::ranges::stable_sort(timed, std::greater(), [](const Comparison& one) {
    return std::abs(one.time_error().value_or(0));
  });
  timed.resize(std::min(length(timed), most_listed));
  if (!timed.empty()) out << "\nLargest errors of time\n";
  for (const Comparison& one : timed) {
    out << fmt::format("{:>9}  {:.4g} s against {:.4g} s measured  {}\n",
                       percent(one.time_error(), true), one.step_seconds,
                       one.run->step_seconds.value_or(0), excerpt(one.run->id));
  }
}

}  // namespace

Record validation_record(const Validation& validation) {
  Record record = score_fields(validation.overall);
  record.push_back({"refused", validation.refused});
  return record;
}

std::vector<Table> validation_tables(const Validation& validation) {
  Table regrets{"regrets"};
  for (const auto& [sweep, regret] : validation.regrets)
    regrets.rows.push_back({{"sweep", sweep}, {"regret_percent", 100 * regret}});
  return {suite_table("suites", validation), regrets};
}

std::vector<std::string> refusal_warnings(const Validation& validation) {
  std::vector<std::string> warnings;
  for (const Comparison& one : validation.comparisons) {
    if (one.refusal.empty()) continue;
    const bool is_named = one.refusal.starts_with(one.run->id + ":");
    warnings.push_back("refused " + (is_named ? "" : one.run->id + ": ") + one.refusal);
  }
  return warnings;
}

void write_comparisons_csv(std::ostream& out, const Validation& validation) {
  write_csv(out, comparison_rows(validation));
}

void write_validation_summary(std::ostream& out, const Validation& validation) {
  write_scores(out, validation);
  if (validation.refused > 0)
    out << fmt::format("Refused, and in none of these figures: {} of the runs.\n",
                       validation.refused);
  if (!validation.regrets.empty())
    out << "\nRegret: how much slower than the best the predicted best ran\n";
  for (const auto& [sweep, regret] : validation.regrets)
    out << fmt::format("{:>9}  {}\n", percent(regret), excerpt(sweep));
  write_worst(out, validation);
}

Table timing_table(const TimingValidation& validation) {
  Table table{"timings"};
  for (const auto& [kind, score] : validation.kinds) {
    table.rows.push_back({{"kind", kind},
                          {"count", score.count},
                          {"time_error_percent", 100 * score.error},
                          {"time_bias_percent", 100 * score.bias}});
  }
  return table;
}

void write_timings_csv(std::ostream& out, const TimingValidation& validation) {
  std::vector<Record> rows;
  rows.reserve(validation.comparisons.size());
  for (const TimingComparison& one : validation.comparisons) {
    rows.push_back({{"id", one.where.text()},
                    {"kind", one.kind},
                    {"measured_time_us", one.measured_seconds * 1e6},
                    {"predicted_time_us", one.seconds * 1e6},
                    {"time_error_percent", 100 * one.error()}});
  }
  write_csv(out, rows);
}

void write_timing_summary(std::ostream& out, const TimingValidation& validation) {
  const auto row = [&](const auto&... cells) {
    out << fmt::format("{:<44}{:>7}{:>12}{:>9}\n", cells...);
  };
  row("Timings", "Count", "Time error", "Bias");
  for (const auto& [kind, score] : validation.kinds)
    row(excerpt(kind), with_commas(score.count), percent(score.error), percent(score.bias, true));
}

std::vector<Table> calibration_tables(const Calibration& calibration) {
  Table errors{"errors"};
  for (const Agreement& each : calibration.agreements) {
    Record& row = errors.rows.emplace_back(
        Record{{"what", each.what}, {"count", each.count}, {"statistic", each.statistic}});
    add_percent(row, "before_percent", each.before);
    add_percent(row, "after_percent", each.after);
    add_percent(row, "held_out_percent", each.held_out);
  }
  Table costs{"costs"};
  for (const auto& [name, entry] : calibration.costs.entries()) {
    const auto& [owner, key] = name;
    costs.rows.push_back({{"owner", owner},
                          {"key", key},
                          {"before", cost_text(key, entry.before)},
                          {"after", cost_text(key, entry.value)}});
  }
  return {errors,
          costs,
          suite_table("left_out_suites", calibration.left_out),
          {"left_out_runs", comparison_rows(calibration.left_out)}};
}

void write_calibration_summary(std::ostream& out, const Calibration& calibration) {
  const auto cost_row = [&](const auto&... cells) {
    out << fmt::format("{:<29}{:<42}{:>10}{:>11}\n", cells...);
  };
  cost_row("Of", "Key", "Before", "After");
  for (const auto& [name, entry] : calibration.costs.entries()) {
    const auto& [owner, key] = name;
    if (entry.is_fitted)
      cost_row(owner, key, cost_text(key, entry.before), cost_text(key, entry.value));
  }
  const auto row = [&](const auto&... cells) {
    out << fmt::format("{:<52}{:>7}{:>9}{:>8}{:>10}\n", cells...);
  };
  out << '\n';
  row("Error", "Count", "Before", "After", "Held out");
  for (const Agreement& each : calibration.agreements) {
    row(fmt::format("{} ({})", each.what, each.statistic), with_commas(each.count),
        percent(each.before), percent(each.after), percent(each.held_out));
  }
  if (calibration.left_out.suites.size() > 1) {
    out << "\nWith each model left out of the fit\n";
    write_scores(out, calibration.left_out);
  }
}

}  // namespace stepcast
