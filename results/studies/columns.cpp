#include "results/studies/columns.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/integers.h"
#include "core/quantity.h"
#include "results/display.h"

namespace stepcast {
namespace {

const std::vector<Column>& known_columns() {
  static const std::vector<Column> columns{{"days", "Days"},
                                           {"cost", "Cost"},
                                           {"device_hours", "Device-hours"},
                                           {"energy_mwh", "Energy (MWh)"},
                                           {"switches", "Switches"},
                                           {"goodput", "Goodput (%)", true},
                                           {"checkpoint_interval_s", "Checkpoint every (s)"},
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
  return is_share ? fmt::format("{:.1f}", 100 * row.number(name)) : rounded(row.number(name));
}

std::vector<Column> figure_columns(const ResultTable& table) {
  std::vector<Column> columns = known_columns();
  std::erase_if(columns, [&](const Column& column) { return !table.csv().has(column.name); });
  // Clusters are compared by the whole run, and layouts by the step.
  const bool by_run = table.kind() == ResultTable::Kind::comparison;
  bool is_of_the_run = true;
  for (Column& column : columns) {
    is_of_the_run = is_of_the_run && column.name != "step_time_s";
    if (column.name != "days" && column.name != "cost" && is_of_the_run != by_run)
      column.is_detail = true;
  }
  return columns;
}

Column column_called(const std::string& name) {
  const auto known = std::ranges::find(known_columns(), name, &Column::name);
  return known == known_columns().end() ? Column{name, name} : *known;
}

std::string remark_on(const ResultTable& table, const ResultRow& row) {
  if (!row.is_simulated()) return row.text("reason");
  if (!row.fits()) return "does not fit";
  if (row.has("meets_goal") && !row.is_true("meets_goal")) {
    return row.has("deadline_days") && row.number("days") > row.number("deadline_days")
               ? "too late"
               : "over budget";
  }
  if (row.index == table.fitting().front().index) return length(table.rows()) > 1 ? "best" : "";
  return row.is_true("ties_with_best") ? "ties" : "";
}

}  // namespace stepcast
