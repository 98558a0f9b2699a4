#include <fmt/format.h>

#include <algorithm>

#include "core/integers.h"
#include "core/quantity.h"
#include "results/display.h"
#include "results/studies/presentation.h"

namespace stepcast {
namespace {

const std::vector<Column>& known_columns() {
  static const std::vector<Column> columns{
      {"days", "Days"},
      {"cost", "Cost"},
      {"probability_best", "Chance best (%)", true},
      {"break_even_price", "Break-even price"},
      {"capital", "Capital"},
      {"lease", "Lease"},
      {"power_mw", "Power (MW)"},
      {"device_hours", "Device-hours"},
      {"energy_mwh", "Energy (MWh)"},
      {"switches", "Switches"},
      {"goodput", "Goodput (%)", true},
      {"checkpoint_interval_s", "Checkpoint every (s)", false, true},
      {"step_time_s", "Step time (s)"},
      {"tokens_per_s", "Tokens/s", false, true},
      {"mfu", "MFU (%)", true},
      {"bubble_fraction", "Bubble (%)", true},
      {"exposed_comm_s", "Exposed comm (s)", false, true},
      {"peak_memory_gib", "Memory (GiB)"}};
  return columns;
}

}  // namespace

std::string Column::shown(const ResultRow& row) const {
  if (!row.has(name)) return "";
  if (name == "switches") return with_commas(checked_round(row.number(name)));
  return is_percent ? fmt::format("{:.1f}", 100 * row.number(name)) : rounded(row.number(name));
}

std::vector<Column> metric_columns(const ResultTable& table) {
  std::vector<Column> columns = known_columns();
  std::erase_if(columns, [&](const Column& column) { return !table.csv().has(column.name); });
  // Clusters are compared by the metrics of the whole run, which come first, and layouts by those
  // of one step.
  const bool by_run = table.kind() == ResultTable::Kind::comparison;
  bool describes_run = true;
  for (Column& column : columns) {
    describes_run = describes_run && column.name != "step_time_s";
    if (column.name != "days" && column.name != "cost" && describes_run != by_run)
      column.is_detail = true;
    // A purchase has more to show.
    if (table.csv().has("capital") && (column.name == "device_hours" || column.name == "goodput"))
      column.is_detail = true;
    if (column.name == "cost" && !table.fitting().empty() &&
        table.fitting().front().has("currency"))
      column.heading += fmt::format(" ({})", table.fitting().front().text("currency"));
  }
  return columns;
}

Column column_named(const std::string& name) {
  const auto known = std::ranges::find(known_columns(), name, &Column::name);
  return known == known_columns().end() ? Column{name, name} : *known;
}

std::string remark_on(const ResultTable& table, const ResultRow& row) {
  if (!row.is_simulated()) return row.text("reason");
  if (!row.fits()) return "does not fit";
  if (row.has("meets_goal") && !row.is_true("meets_goal")) {
    for (const auto& [column, limit, remark] :
         {std::tuple{"capital", "capital_limit", "over the capital"},
          {"power_mw", "power_limit_mw", "over the power cap"},
          {"days", "deadline_days", "too late"},
          {"cost", "budget", "over budget"}}) {
      if (row.has(column) && row.has(limit) && row.number(column) > row.number(limit))
        return remark;
    }
    // Only rent is left.
    return row.has("capital_limit") ? "over the capital" : "over budget";
  }
  if (row.index == table.fitting().front().index) return length(table.rows()) > 1 ? "best" : "";
  return row.is_true("ties_with_best") ? "ties" : "";
}

Footnotes::Footnotes(const std::vector<ResultRow>& rows) {
  std::map<std::string, int> number_of;
  for (const ResultRow& row : rows) {
    std::set<int>& own = numbers[row.index];
    for (const auto& [column, prefix] : {std::pair{"caveats", ""}, {"warnings", "Warning: "}}) {
      for (const std::string& item : row.list(column)) {
        const auto [known, is_new] = number_of.try_emplace(prefix + item, length(texts) + 1);
        if (is_new) texts.push_back(known->first);
        own.insert(known->second);
      }
    }
  }
}

}  // namespace stepcast
